package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/quorate/quorate/shared/metric"
	"github.com/quorate/quorate/shared/spec"
)

func (h *handler) emit(cluster spec.Cluster, sample metric.Sample) {
	metric.Scope{Deployment: h.deployment.Name, Cluster: cluster.Name}.Emit(slog.Default(), sample)
}

// measureAges goes by what the bucket holds, so it also notices backups that were never tried, or have been deleted.
func (h *handler) measureAges(ctx context.Context) error {
	var failures []error
	for _, cluster := range h.deployment.Clusters {
		if age, err := h.backupAge(ctx, cluster); err != nil {
			failures = append(failures, err)
		} else {
			h.emit(cluster, metric.BackupAge.Of(age.Seconds()))
		}
	}
	return errors.Join(failures...)
}

// backupAge is zero for a cluster that takes no writes: one that is not founded yet, or is sealed.
func (h *handler) backupAge(ctx context.Context, cluster spec.Cluster) (time.Duration, error) {
	known, err := h.loadState(ctx, cluster)
	if err != nil || known.Established.IsZero() || known.Rebuild.Source.Key != "" {
		return 0, err
	}
	survey, err := h.catalog(cluster).Survey(ctx)
	// A cluster that has just been restored holds nothing that its snapshot lacks, however old that is.
	since := slices.MaxFunc([]time.Time{survey.Latest, known.Established, known.LastRestore.At}, time.Time.Compare)
	return h.now().Sub(since), err
}
