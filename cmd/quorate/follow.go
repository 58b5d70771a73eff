package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate/quorate/shared/status"
)

// follow prints what an order waits for, each line once for as long as it holds, until the cluster is done.
func (c *cli) follow(ctx context.Context, t target, order string, timeout time.Duration, done func(status.Cluster) bool) (status.Cluster, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s have passed", timeout))
	defer cancel()
	var shown []string
	for {
		now, err := t.look(ctx)
		if err == nil && done(now) {
			return now, nil
		}
		lines := progress(now, err)
		for _, line := range lines {
			if !slices.Contains(shown, line) && ctx.Err() == nil {
				c.printf("  %s", line)
			}
		}
		shown = lines
		select {
		case <-ctx.Done():
			return now, fmt.Errorf("stopped waiting (%w): %s goes on, and quorate status follows it", context.Cause(ctx), order)
		case <-time.After(c.poll):
		}
	}
}

func progress(cluster status.Cluster, lookErr error) []string {
	if lookErr != nil {
		cause, _, _ := strings.Cut(lookErr.Error(), "\n")
		return []string{"Could not check, trying again: " + cause}
	}
	var lines []string
	for _, wait := range cluster.Waiting {
		lines = append(lines, describeWait(wait))
	}
	for _, problem := range cluster.Problems {
		lines = append(lines, "Status: "+problem)
	}
	return lines
}
