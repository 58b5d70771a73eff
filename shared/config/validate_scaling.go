package config

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

const percentChange = "PercentChangeInCapacity"

func (c *checker) scaling(pool field, p Pool) {
	if len(p.Scaling) == 0 {
		return
	}
	f := pool.key("scaling")
	c.require(len(p.Etcd) == 0, f, "cannot be used on a pool that hosts etcd, which has a fixed size")
	c.require(!c.given(pool.key("size")), f, "needs min and max in place of size")
	c.require(len(p.Scaling) <= 50, f, "may hold at most 50 policies")
	for _, name := range sortedKeys(p.Scaling) {
		at, policy := f.key(name), p.Scaling[name]
		c.resourceName(at, "a policy", name)
		kinds := 0
		if policy.Simple != nil {
			kinds++
			c.simpleScaling(at.key("simple"), policy.Simple)
		}
		if policy.Step != nil {
			kinds++
			c.stepScaling(at.key("step"), policy.Step)
		}
		if policy.Target != nil {
			kinds++
			c.targetScaling(at.key("target"), policy.Target)
		}
		c.require(kinds == 1, at, "must have exactly one of simple, step and target")
	}
}

func (r *report) simpleScaling(f field, s *SimpleScaling) {
	r.adjustment(f, s.Adjustment)
	r.amount(f.key("amount"), s.Adjustment, s.Amount)
	r.optionalWait(f.key("cooldown"), s.Cooldown)
	r.alarms(f.key("alarms"), s.Alarms)
}

func (r *report) stepScaling(f field, s *StepScaling) {
	r.adjustment(f, s.Adjustment)
	r.optionalWait(f.key("warmup"), s.Warmup)
	r.alarms(f.key("alarms"), s.Alarms)
	list := f.key("steps")
	r.require(len(s.Steps) > 0 && len(s.Steps) <= 20, list, "must list from 1 to 20 steps")
	sound := r.sound(list)
	for i, step := range s.Steps {
		at := list.index(i)
		r.amount(at.key("amount"), s.Adjustment, step.Amount)
		r.require(step.Lower != nil || step.Upper != nil, at, "must have lower, upper or both")
		if r.sound(at.key("lower")) {
			r.require(step.lower() < step.upper(), at.key("upper"), "must be above lower")
		}
		sound = sound && r.sound(at) && r.sound(at.key("lower")) && r.sound(at.key("upper"))
	}
	if sound {
		r.coverage(list, s.Steps)
	}
}

// coverage checks Auto Scaling's rules for how steps lie on the line.
func (r *report) coverage(f field, steps []Step) {
	steps = slices.SortedFunc(slices.Values(steps), func(a, b Step) int { return cmp.Compare(a.lower(), b.lower()) })
	for i, step := range steps[1:] {
		r.require(steps[i].upper() == step.lower(), f, "may have no gap and no overlap, but one step ends at %v and the next begins at %v", steps[i].upper(), step.lower())
	}
	first, last := steps[0], steps[len(steps)-1]
	r.require(first.Lower == nil || *first.Lower >= 0, f, "must have a step with no lower bound, since one is negative")
	r.require(last.Upper == nil || *last.Upper <= 0, f, "must have a step with no upper bound, since one is positive")
}

func (s Step) lower() float64 { return *cmp.Or(s.Lower, new(math.Inf(-1))) }
func (s Step) upper() float64 { return *cmp.Or(s.Upper, new(math.Inf(1))) }

func (r *report) targetScaling(f field, t *TargetScaling) {
	r.require((t.Predefined == "") != (t.Metric == nil), f, "must have either predefined or metric")
	if t.Metric != nil {
		r.metric(f.key("metric"), *t.Metric)
	}
	r.require(t.Value > 0, f.key("value"), "must be above 0")
	r.optionalWait(f.key("warmup"), t.Warmup)
}

func (r *report) adjustment(f field, a Adjustment) {
	if a.AdjustmentType != percentChange && r.sound(f.key("adjustmentType")) {
		r.absent(f, "needs adjustmentType: "+percentChange, "minMagnitude")
	}
}

func (r *report) amount(f field, a Adjustment, amount int) {
	if a.AdjustmentType == "ExactCapacity" {
		between(r, f, amount, 0, maxPoolSize)
	}
}

func (r *report) optionalWait(f field, d *time.Duration) {
	if d != nil {
		r.seconds(f, *d)
	}
}

func (r *report) alarms(list field, alarms []Alarm) {
	r.require(len(alarms) > 0, list, "must list an alarm, without which the policy would never run")
	for i, a := range alarms {
		f := list.index(i)
		r.metric(f.key("metric"), a.Metric)
		known := slices.ContainsFunc(sortedKeys(comparisons), func(sign string) bool { return comparisons[sign] == a.Comparison })
		r.require(known, f.key("comparison"), `must be one of ">", ">=", "<" and "<=", in quotes, or CloudWatch's name for it`)
		period := f.key("period")
		// Only a metric of one's own can be finer than a minute.
		fine := !strings.HasPrefix(a.Metric.Namespace, "AWS/") && slices.Contains([]time.Duration{10 * time.Second, 20 * time.Second, 30 * time.Second}, a.Period)
		if !fine {
			r.schedule(period, a.Period)
		}
		if r.sound(period) {
			between(r, f.key("evaluationPeriods"), a.EvaluationPeriods, 1, int(24*time.Hour/a.Period))
		}
	}
}

func (r *report) metric(f field, m Metric) {
	r.require(m.Namespace != "", f.key("namespace"), "may not be empty")
	r.require(len(m.Dimensions) <= 30, f.key("dimensions"), "may hold at most 30 dimensions")
	for _, name := range sortedKeys(m.Dimensions) {
		r.require(m.Dimensions[name] != "", f.key("dimensions").key(name), "needs a value")
	}
}
