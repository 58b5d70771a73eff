package main

import (
	"log/slog"

	"github.com/quorate/quorate/shared/metric"
	"github.com/quorate/quorate/shared/roll"
)

// measure emits the metrics of an invocation's first look. The line names the pools, which the metric only counts.
func (v *invocation) measure(o roll.Observation) {
	if v.measured {
		return
	}
	v.measured = true
	stuck := roll.Stuck(o)
	metric.Scope{Deployment: v.deployment.Name}.Emit(slog.With("stuck", stuck),
		metric.StuckRolls.Of(float64(len(stuck))), metric.Paused.If(o.Document.Pause.Exists()))
}
