package simulator

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/quorate/quorate/shared/member"
)

type etcdAPI struct{ *invocation }

var errRefused = errors.New("connection refused")

// dial returns the machine whose member answers at the address.
func (e etcdAPI) dial(ctx context.Context, address string) (*machine, error) {
	if err := e.read(ctx, never); err != nil {
		return nil, err
	}
	w := e.w
	address, _, _ = strings.Cut(address, ":")
	switch m := w.machineAt(address); {
	case m == nil || !w.connected(m) || w.now < m.hiddenUntil || w.holds(etcdUnreachable):
		// Calls take turns here, so each of several that hang side by side gets a share of the time.
		e.sleep(min(e.remaining(ctx), 700*time.Millisecond))
		return nil, errTimeout
	case !w.up(m):
		return nil, errRefused
	default:
		return m, nil
	}
}

// propose makes a change through raft, which takes a quorum at the moment that it lands.
func (e etcdAPI) propose(ctx context.Context, via string, change func(c *cluster, plannedAt time.Duration) error) error {
	m, err := e.dial(ctx, via)
	if err != nil {
		return err
	}
	c, plannedAt := m.replica.cluster, e.lookedAt
	return e.write(ctx, never, func() error {
		if !e.w.hasQuorum(c) {
			return errTimeout
		}
		return change(c, plannedAt)
	})
}

func (e etcdAPI) Probe(ctx context.Context, address string) (member.Status, error) {
	m, err := e.dial(ctx, address)
	if err != nil {
		return member.Status{}, err
	}
	if e.now < m.replica.blockedUntil {
		return member.Status{}, e.hang(ctx)
	}
	return e.w.status(m), nil
}

func (e etcdAPI) Hash(ctx context.Context, address string, revision int64) (member.Hash, error) {
	m, err := e.dial(ctx, address)
	if err != nil {
		return member.Hash{}, err
	}
	hash := member.Hash{Revision: revision}
	if m.replica.corrupt {
		hash.Sum = uint32(m.replica.id)
	}
	return hash, nil
}

func (e etcdAPI) AddLearner(ctx context.Context, via, peerURL string) error {
	e.checkUnpaused("a learner is added")
	return e.propose(ctx, via, func(c *cluster, _ time.Duration) error { return e.w.addLearner(c, peerURL) })
}

func (e etcdAPI) Promote(ctx context.Context, via string, id uint64) error {
	return e.propose(ctx, via, func(c *cluster, plannedAt time.Duration) (err error) {
		e.w.reconfigure("promoting", c, id, plannedAt, func() { err = e.w.promote(c, id) })
		return err
	})
}

func (e etcdAPI) Remove(ctx context.Context, via string, id uint64) error {
	return e.propose(ctx, via, func(c *cluster, plannedAt time.Duration) error {
		e.w.checkRemoval(c, id)
		e.w.reconfigure("removing", c, id, plannedAt, func() { e.w.remove(c, id) })
		return nil
	})
}

func (e etcdAPI) MoveLeader(ctx context.Context, leader string, to uint64) error {
	return e.propose(ctx, leader, func(c *cluster, _ time.Duration) error {
		if first(e.w.upVoters(c), func(m *machine) bool { return m.replica.id == to }) == nil {
			return errTimeout
		}
		c.leader = to
		return nil
	})
}

func (e etcdAPI) Compact(ctx context.Context, via string, _ int64) error {
	e.checkUnpaused("the history is compacted")
	return e.propose(ctx, via, func(c *cluster, _ time.Duration) error {
		for _, m := range where(e.w.machines, c.votes) {
			m.replica.inUse = 1 << 20
		}
		for _, v := range where(e.w.volumes, func(v *volume) bool { return c.counts(v.replica) }) {
			v.replica.inUse = 1 << 20
		}
		return nil
	})
}

func (e etcdAPI) Defragment(ctx context.Context, address string) error {
	m, err := e.dial(ctx, address)
	if err != nil {
		return err
	}
	r, takes, plannedAt := m.replica, e.upTo(8*time.Second), e.lookedAt
	err = e.write(ctx, never, func() error {
		if m.replica != r || !e.w.up(m) {
			return errRefused
		}
		e.w.disrupt("defragmenting", m, plannedAt, func() { r.blockedUntil, r.size = e.now+takes, r.inUse })
		return nil
	})
	if err == nil {
		e.sleep(takes)
	}
	return err
}

func (e etcdAPI) DisarmNoSpace(ctx context.Context, via string) error {
	return e.propose(ctx, via, func(c *cluster, _ time.Duration) error {
		c.noSpace = first(e.w.upVoters(c), func(m *machine) bool { return m.replica.size >= quota }) != nil
		return nil
	})
}
