package main

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/quorate/quorate/shared/drain"
	"github.com/quorate/quorate/shared/roll"
	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/status"
)

const (
	// lookTimeout allows for the lifecycle function's cold start, and for members that do not answer it.
	lookTimeout = 30 * time.Second
	// poolsTimeout bounds the reading of all the pools. Those that host etcd are read first.
	poolsTimeout = 2 * roll.CallTimeout
)

// observe never fails: what cannot be read is unknown, and the deadline holds all the same.
func (h *handler) observe(ctx context.Context, doc roll.Document) roll.Observation {
	o := roll.Observation{Deployment: h.deployment, Document: doc, Pools: h.observePools(ctx, doc)}
	// etcd's health decides nothing in a teardown, or once the rolls have ended. It may still explain a missed deadline.
	rolling := slices.ContainsFunc(doc.Rolls, func(r roll.Roll) bool { return r.Ended.IsZero() })
	overdue := func() bool { return doc.Deploy.Undecided() && !h.now().Before(doc.Deploy.Deadline()) }
	if len(h.deployment.Clusters) > 0 && (rolling || overdue()) {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		o.Report, o.ReportErr = h.command(ctx, status.Command{Verb: status.Look, Brief: true})
	}
	o.Now = h.now()
	if overdue() {
		h.addFailedActivities(ctx, o.Pools)
	}
	return o
}

func (h *handler) observePools(ctx context.Context, doc roll.Document) map[spec.GroupStem]roll.Pool {
	ctx, cancel := context.WithTimeout(ctx, poolsTimeout)
	defer cancel()
	pools := map[spec.GroupStem]roll.Pool{}
	for _, r := range doc.Rolls {
		pool := h.observePool(ctx, r)
		if len(r.TargetGroups) > 0 && !doc.TearingDown() {
			pool.Reached, pool.ReachedErr = h.healthyTargets(ctx, r.TargetGroups)
		}
		pools[r.Group] = pool
	}
	if slices.ContainsFunc(doc.Rolls, func(r roll.Roll) bool { return r.Drained && r.Ended.IsZero() }) {
		h.addHalts(ctx, pools)
	}
	if doc.Deploy.Undecided() {
		for _, dropped := range doc.Deploy.Dropped {
			var pool roll.Pool
			pool.Group, pool.Err = h.group(string(dropped.Group)).Describe(ctx)
			pools[dropped.Group] = pool
		}
	}
	return pools
}

func (h *handler) observePool(ctx context.Context, r roll.Roll) (pool roll.Pool) {
	for _, slot := range r.Watched() {
		refreshes, err := h.group(r.Group.Slot(slot)).Refreshes(ctx)
		if err != nil {
			return roll.Pool{Err: err}
		}
		for _, refresh := range refreshes {
			refresh.Slot = slot
			pool.Refreshes = append(pool.Refreshes, refresh)
		}
	}
	g := h.group(string(r.Group))
	listed, err := g.Describe(ctx)
	if err != nil {
		return roll.Pool{Err: err}
	}
	var ids []string
	for _, instance := range slices.Concat(listed.Instances, listed.Warm) {
		ids = append(ids, instance.ID)
	}
	if pool.Machines, err = g.Machines(ctx, ids); err != nil {
		return roll.Pool{Err: err}
	}
	pool.Group = listed
	return pool
}

// addHalts comes after the refreshes have been read, since the drain function records a halt before it cancels one.
func (h *handler) addHalts(ctx context.Context, pools map[spec.GroupStem]roll.Pool) {
	ledger, _, err := drain.Load(ctx, h.objects)
	if err != nil {
		slog.Warn("a roll that the drain function has halted may be stopped late", "error", err)
	}
	for stem, pool := range pools {
		for _, name := range stem.Names() {
			if halt := ledger.Halts[name]; halt.Refresh.After(pool.Halt.At) {
				pool.Halt = roll.Activity{At: halt.Refresh, Message: halt.Reason}
			}
		}
		pools[stem] = pool
	}
}

func (h *handler) addFailedActivities(ctx context.Context, pools map[spec.GroupStem]roll.Pool) {
	ctx, cancel := context.WithTimeout(ctx, roll.CallTimeout)
	defer cancel()
	for stem, pool := range pools {
		slots := pool.Group.Slots
		if !stem.Slotted() {
			slots = []int{0}
		}
		for _, slot := range slots {
			switch activity, err := h.group(stem.Slot(slot)).FailedActivity(ctx); {
			case err != nil:
				slog.Warn("the deploy's failure may cite no scaling activity", "error", err)
			case activity.At.After(pool.FailedActivity.At):
				pool.FailedActivity = activity
			}
		}
		pools[stem] = pool
	}
}
