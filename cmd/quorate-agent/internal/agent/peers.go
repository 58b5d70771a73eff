package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/quorate/quorate/cmd/quorate-agent/internal/etcd"
	"github.com/quorate/quorate/shared/state"
)

// peers holds, by name, the other voters of the last member list that was seen.
type peers map[string]*peer

type peer struct {
	clientURL string
	silent    spell
	lost      bool
}

// watchPeers reports which voters do not answer, until ctx ends. It goes on while the local etcd is down.
func (a *agent) watchPeers(ctx context.Context, prober *etcd.Prober) {
	size := 0
	for pause(ctx, probeInterval) {
		// A member that is still catching up may list nobody.
		if members, err := prober.Members(ctx); err == nil && len(members) > 0 {
			a.peers = a.peers.among(members, a.self)
			// A change of membership is often followed by a Stop for an older member.
			if size > 0 && size != len(members) {
				a.reporter.stir()
			}
			size = len(members)
		}
		silent := a.peers.silent()
		lost := a.peers.probe(ctx, prober)
		// If that is the end of the quorum, an order to stop comes before the silence is worth reporting.
		if a.peers.silent() > silent {
			a.reporter.stir()
		}
		a.reporter.update(func(r *state.Report) { r.LostPeers = lost })
	}
}

// among returns the started voters but self, each with what is known of it. A member
// that has moved to another instance keeps its old name until it has published itself there.
func (p peers) among(members []etcd.Peer, self etcd.Member) peers {
	next := peers{}
	for _, m := range members {
		if m.IsLearner || slices.Contains(m.PeerURLs, self.PeerURL()) || m.Name == self.Instance.ID || len(m.ClientURLs) == 0 {
			continue
		}
		if next[m.Name] = p[m.Name]; next[m.Name] == nil {
			next[m.Name] = &peer{clientURL: m.ClientURLs[0]}
		}
	}
	return next
}

// silent counts the peers that did not answer their last probe.
func (p peers) silent() (count int) {
	for _, peer := range p {
		if !peer.silent.since.IsZero() {
			count++
		}
	}
	return count
}

// probe returns the names of the lost peers, in ascending order.
func (p peers) probe(ctx context.Context, prober *etcd.Prober) (lost []string) {
	var probes sync.WaitGroup
	for _, peer := range p {
		probes.Go(func() {
			if err := prober.Ping(ctx, peer.clientURL); ctx.Err() == nil {
				peer.lost = peer.silent.lasts(err != nil, time.Now())
			}
		})
	}
	probes.Wait()
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if p[name].lost {
			lost = append(lost, name)
		}
	}
	return lost
}
