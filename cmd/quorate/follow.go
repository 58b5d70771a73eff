package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate/quorate/shared/status"
)

// follow awaits an order that is about one cluster, and returns that as it was last seen.
func (c *cli) follow(ctx context.Context, t target, order string, timeout time.Duration, done func(status.Cluster) bool) (now status.Cluster, err error) {
	_, err = c.await(ctx, order, timeout, func(ctx context.Context) ([]string, bool, error) {
		var err error
		now, err = t.look(ctx)
		return progress(now, err), err == nil && done(now), nil
	})
	return now, err
}

// lookOnce says what an order waits for, or that it is over. Its error is the order's failure, never that of a look.
type lookOnce func(context.Context) (awaited []string, over bool, failure error)

// await prints what an order waits for, each line once for as long as it holds, until it is over.
func (c *cli) await(ctx context.Context, order string, timeout time.Duration, look lookOnce) (over bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s have passed", timeout))
	defer cancel()
	var shown []string
	for {
		lines, over, err := look(ctx)
		if over {
			return true, err
		}
		for _, line := range lines {
			if !slices.Contains(shown, line) && ctx.Err() == nil {
				c.printf("  %s", line)
			}
		}
		shown = lines
		select {
		case <-ctx.Done():
			return false, fmt.Errorf("stopped waiting (%w): %s goes on, and quorate status follows it", context.Cause(ctx), order)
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
