package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quorate/quorate/shared/adapter/groups"
	"github.com/quorate/quorate/shared/event"
	"github.com/quorate/quorate/shared/roll"
)

// A rollRun lasts until the last old member has been removed.
type rollRun struct {
	whole time.Duration
	// dns and backup are what the last member waited for before it left, and waited is the
	// time in which it waited for either. The earlier members' waits hold up no join, and are not taken off.
	dns, backup, waited time.Duration
	disturbance
}

func measureEmptyRoll(ctx context.Context, b *bench) ([]figure, error) {
	runs, err := measureRolls(ctx, b, 0)
	return append(rollFigures(runs, "empty"),
		runs.figure("Longest write gap in an empty roll", seconds, func(r rollRun) float64 { return r.longestGap.Seconds() }, atMost(0.3)),
		runs.figure("… elections after a timeout", count, func(r rollRun) float64 { return float64(r.elections) }, atMost(0)),
		runs.figure("… writes failed while followers left", count, func(r rollRun) float64 { return float64(r.failedOtherwise) }, atMost(0)),
		runs.figure("… writes failed while leadership moved", count, func(r rollRun) float64 { return float64(r.failedAtTransfer) }),
	), err
}

func measureLoadedRoll(ctx context.Context, b *bench) ([]figure, error) {
	runs, err := measureRolls(ctx, b, loaded)
	return rollFigures(runs, "200 MB"), err
}

func measureRolls(ctx context.Context, b *bench, size int64) (sides[rollRun], error) {
	s, f, err := b.pair(ctx, size)
	if err != nil {
		return sides[rollRun]{}, err
	}
	return alternate(ctx, b, f.timeRoll, s.timeRoll)
}

func rollFigures(runs sides[rollRun], size string) []figure {
	own := sides[rollRun]{quorate: runs.quorate}
	return []figure{
		runs.figure("Roll of three, "+size+", without the two waits", seconds, func(r rollRun) float64 { return (r.whole - r.waited).Seconds() }, floorTimes(1.25)),
		own.figure("… the last wait for DNS", seconds, func(r rollRun) float64 { return r.dns.Seconds() }),
		own.figure("… the last wait for a backup, which overlaps it", seconds, func(r rollRun) float64 { return r.backup.Seconds() }),
		runs.figure("… with both", seconds, func(r rollRun) float64 { return r.whole.Seconds() }),
	}
}

func (f *floor) timeRoll(ctx context.Context) (r rollRun, _ error) {
	if err := f.rest(ctx); err != nil {
		return r, err
	}
	writes, err := f.clients.record(ctx, func() []string { return *f.published.Load() }, func() error {
		defer func(began time.Time) { r.whole = time.Since(began) }(time.Now())
		return f.roll(ctx)
	})
	if err != nil {
		return r, err
	}
	r.disturbance = writes.disturbance(1)
	return r, f.discard()
}

// timeRoll starts the instance refresh that the refresh function would. The clock starts when the group says that it has.
func (s *site) timeRoll(ctx context.Context) (r rollRun, _ error) {
	if err := s.rest(ctx, connectedFor); err != nil {
		return r, err
	}
	asked, old := time.Now(), s.settled
	var ended time.Time
	writes, err := s.clients.record(ctx, func() []string { return s.published(ctx) }, func() error {
		if err := groups.New(s.AWSConfig(), string(s.spec.Clusters[0].Group)).StartRefresh(ctx, roll.Preferences{Everything: true}); err != nil {
			return err
		}
		defer func() { ended = time.Now() }()
		return s.awaitSuccessors(ctx, old.Voters)
	})
	if err == nil {
		err = s.settle(ctx, old.IDs()...)
	}
	if err != nil {
		return r, err
	}
	started, requested := s.arrivals("EC2 Auto Scaling Instance Refresh Started", asked), s.arrivals(string(event.BackupRequested), asked)
	changed, completed := s.arrivals(string(event.RecordsChanged), asked), s.arrivals(string(event.BackupCompleted), asked)
	changed = slices.DeleteFunc(changed, ended.Before)
	if len(started) == 0 || len(requested) == 0 || len(changed) == 0 || len(completed) == 0 {
		return r, errors.New("the roll ended without the events that time it")
	}
	dns := span{last(changed), last(changed).Add(propagation + ttl)}.before(ended)
	backup := span{last(requested), last(completed)}.before(ended)
	return rollRun{
		whole: ended.Sub(started[0]), dns: dns.length(), backup: backup.length(), waited: union(dns, backup),
		disturbance: writes.disturbance(len(s.arrivals(string(event.LeadershipMoved), asked))),
	}, nil
}

// published returns what the cluster's name leads to, as a client's resolver has it.
func (s *site) published(ctx context.Context) []string {
	records, _ := s.named.Records(ctx) // With no address, the write fails.
	return records.All
}

// awaitSuccessors returns once the voters are three others. It asks the first of those to be published.
func (s *site) awaitSuccessors(ctx context.Context, old []string) error {
	var fresh []string
	err := until(ctx, func() error {
		if fresh = slices.DeleteFunc(s.published(ctx), func(a string) bool { return slices.Contains(old, a) }); len(fresh) == 0 {
			return errors.New("no new member has been published")
		}
		return nil
	})
	if err == nil {
		_, err = s.clients.awaitVoters(ctx, fresh[0], len(old), old...)
	}
	return err
}

func last(times []time.Time) time.Time { return times[len(times)-1] }

// A span of time is empty unless from is before to.
type span struct{ from, to time.Time }

func (s span) length() time.Duration { return max(s.to.Sub(s.from), 0) }

// before is the part of s that comes before t.
func (s span) before(t time.Time) span {
	if t.Before(s.to) {
		s.to = t
	}
	return s
}

// union is the time that either span covers.
func union(a, b span) time.Duration {
	if b.from.Before(a.from) {
		a, b = b, a
	}
	return a.length() + b.length() - b.before(a.to).length()
}
