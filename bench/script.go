package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The agent's own timings, which the script shares.
const (
	stallGrace = 150 * time.Millisecond
	stopGrace  = 300 * time.Millisecond
)

// join adds a member as a learner, starts it, promotes it, and returns once it serves.
func (f *floor) join(ctx context.Context, leader *process) error {
	client, err := f.clients.at(leader.address)
	if err != nil {
		return err
	}
	p, err := f.prepare()
	if err != nil {
		return err
	}
	err = until(ctx, func() error {
		added, err := client.MemberAddAsLearner(ctx, []string{p.peerURL()})
		if err == nil {
			p.id = added.Member.ID
		}
		return err
	})
	if err != nil {
		return err
	}
	f.members = append(f.members, p)
	if err := f.startLearner(ctx, p); err != nil {
		return err
	}
	f.changed = time.Now()
	err = until(ctx, func() error {
		_, err := client.MemberPromote(ctx, p.id)
		return err
	})
	if err != nil {
		return err
	}
	return f.clients.awaitServing(ctx, p.address)
}

// startLearner restarts a member that has announced itself and yet does not serve, which would last 7 s.
func (f *floor) startLearner(ctx context.Context, p *process) error {
	flags := []string{"--initial-cluster-state=existing", "--initial-cluster=" + initialCluster(f.members)}
	if err := f.start(p, flags...); err != nil {
		return err
	}
	if err := until(ctx, func() error { return f.expect(ctx, p.peerURL()+"/members", p.clientURL()) }); err != nil {
		return err
	}
	serves := func(ctx context.Context) error { return f.expect(ctx, p.clientURL()+"/version", "etcdserver") }
	grace, cancel := context.WithTimeout(ctx, stallGrace)
	defer cancel()
	if serves(grace) == nil {
		return nil
	}
	p.stop(0)
	if err := f.start(p, flags...); err != nil {
		return err
	}
	return until(ctx, func() error { return serves(ctx) })
}

// expect fails unless the page at url holds the text.
func (f *floor) expect(ctx context.Context, url, text string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	response, err := f.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), text) {
		return errors.New(url + " lacks " + text)
	}
	return err
}

// remove takes a member that does not run out of the list.
func (f *floor) remove(ctx context.Context, p, via *process) error {
	client, err := f.clients.at(via.address)
	if err != nil {
		return err
	}
	f.members = without(f.members, p)
	return until(ctx, func() error {
		_, err := client.MemberRemove(ctx, p.id)
		return err
	})
}

// roll replaces every member, the leader last, each in the order that fails no client.
func (f *floor) roll(ctx context.Context) error {
	old := slices.Clone(f.members)
	leader := old[len(old)-1]
	for _, p := range old {
		f.publish(without(f.members, p))
		if err := f.join(ctx, leader); err != nil {
			return err
		}
		f.publish(without(f.members, p))
		if p == leader {
			client, err := f.clients.at(p.address)
			if err != nil {
				return err
			}
			leader = f.members[1]
			if _, err := client.MoveLeader(ctx, leader.id); err != nil {
				return err
			}
		}
		p.stop(stopGrace)
		if err := f.remove(ctx, p, leader); err != nil {
			return err
		}
	}
	return nil
}

func without(members []*process, p *process) []*process {
	return slices.DeleteFunc(slices.Clone(members), func(other *process) bool { return other == p })
}
