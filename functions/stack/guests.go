package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/state"
)

// checkGuests refuses to close the firewall to a network while the cluster has guests, whose votes its quorum may need.
func (h *handler) checkGuests(ctx context.Context, old, next claimed) error {
	for _, c := range old.settings.Clusters {
		open := strings.Split(next.Homes[c.Name].Guests, ",")
		closed := slices.DeleteFunc(strings.Split(old.Homes[c.Name].Guests, ","), func(network string) bool {
			return network == "" || slices.Contains(open, network)
		})
		if len(closed) == 0 {
			continue
		}
		var known state.Cluster
		if _, err := state.Load(ctx, h.bucket(old.settings.Deployment), spec.StateKey(c.Name), &known); err != nil {
			return fmt.Errorf("whether cluster %s still has guests is unknown: %w", c.Name, err)
		}
		if len(known.Guests) > 0 {
			return fmt.Errorf("cluster %s has %d members that Quorate did not add, and taking %s out of guests may cut them off and cost the quorum: "+
				"put it back, or run quorate retire first", c.Name, len(known.Guests), strings.Join(closed, ", "))
		}
	}
	return nil
}
