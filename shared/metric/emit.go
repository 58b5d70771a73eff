package metric

import (
	"log/slog"
	"time"
)

// A Sample is one value of a metric.
type Sample struct {
	Metric
	Value float64
}

// Of returns a sample of m.
func (m Metric) Of(value float64) Sample { return Sample{m, value} }

// If returns a sample of m that is 1 or 0.
func (m Metric) If(holds bool) Sample {
	if holds {
		return m.Of(1)
	}
	return m.Of(0)
}

// metadata is the member _aws of CloudWatch's embedded metric format.
type metadata struct {
	// Timestamp is in milliseconds since 1970.
	Timestamp         int64
	CloudWatchMetrics []directive
}

// A directive names the members of the line that are dimensions and metrics.
type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []Metric
}

// Emit logs one line from which CloudWatch Logs extracts the samples, so it costs no call.
// The logger must write each record as a JSON object, and be in no group.
func (s Scope) Emit(log *slog.Logger, samples ...Sample) {
	d := directive{Namespace: Namespace, Dimensions: [][]string{nil}}
	var members []any
	for _, dimension := range s.Dimensions() {
		d.Dimensions[0] = append(d.Dimensions[0], dimension.Name)
		members = append(members, slog.String(dimension.Name, dimension.Value))
	}
	for _, sample := range samples {
		d.Metrics = append(d.Metrics, sample.Metric)
		members = append(members, slog.Float64(sample.Name, sample.Value))
	}
	log.Info("metrics", append(members, slog.Any("_aws", metadata{time.Now().UnixMilli(), []directive{d}}))...)
}
