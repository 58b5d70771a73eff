package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/state"
	"github.com/quorate/quorate/shared/status"
)

func (p *pool) pause(t *testing.T) state.Pause {
	var stored state.Cluster
	require.NoError(t, state.Decode(p.stored, &stored))
	return stored.Pause
}

func TestAPauseCoversEveryClusterAndKeepsItsStart(t *testing.T) {
	f := newFixture(t)
	began := f.pools["main"].now
	for _, reason := range []string{"a drill", "a longer drill"} {
		_, err := f.obey(t.Context(), status.Command{Verb: status.Suspend, Reason: reason, By: "ada"})
		require.NoError(t, err)
		for _, p := range f.pools {
			require.Equal(t, state.Pause{Since: began, Reason: reason, By: "ada"}, p.pause(t))
			p.now = p.now.Add(time.Hour)
		}
	}
	require.Empty(t, f.observed(), "a pause must not depend on a look")

	_, err := f.obey(t.Context(), status.Command{Verb: status.Suspend, Reason: strings.Repeat("x", 1<<20)})
	require.ErrorContains(t, err, "at most 300 characters")

	f.pools["main"].stored = []byte("{")
	_, err = f.obey(t.Context(), status.Command{Verb: status.Resume})
	require.ErrorIs(t, err, state.ErrUnreadable)
	require.Zero(t, f.pools["events"].pause(t), "one cluster's damage keeps no other paused")
}

func TestARefusedReplacementTerminatesNothing(t *testing.T) {
	for refusal, instances := range map[string][]string{
		"name one instance":           {"i-1", "i-2"},
		"in no group that hosts etcd": {"i-9"},
		"has no quorum":               {"i-1"},
	} {
		f := newFixture(t)
		_, err := f.obey(t.Context(), status.Command{Verb: status.Replace, Instances: instances})
		require.ErrorContains(t, err, refusal)
		require.Empty(t, f.pools["main"].terminated)
	}
}
