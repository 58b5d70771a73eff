package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/quorate/quorate/shared/adapter/etcd"
	"github.com/quorate/quorate/shared/backup"
	"github.com/quorate/quorate/shared/backup/snapfile"
	"github.com/quorate/quorate/shared/event"
	"github.com/quorate/quorate/shared/metric"
	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/state"
)

// backUp takes a backup, says how that went, and prunes if it went well.
func (h *handler) backUp(ctx context.Context, cluster spec.Cluster, kind backup.Kind) (backup.Manifest, error) {
	m, err := h.take(ctx, cluster, kind)
	if err != nil {
		if !isIdle(err) {
			h.publish(ctx, cluster, event.BackupFailed, err.Error())
		}
		return backup.Manifest{}, err
	}
	// A departing member may be held for this event, so it does not wait for the pruning.
	h.publish(ctx, cluster, event.BackupCompleted,
		fmt.Sprintf("%s holds %d keys at revision %d, in %d bytes", m.ID(), m.Snapshot.Keys, m.Snapshot.Revision, m.Snapshot.Size))
	h.emit(cluster, metric.BackupAge.Of(h.now().Sub(m.Taken).Seconds()))
	if err := h.prune(ctx, cluster); err != nil {
		slog.Warn("pruning is left to the next backup", "cluster", cluster.Name, "error", err)
	}
	return m, nil
}

func (h *handler) take(ctx context.Context, cluster spec.Cluster, kind backup.Kind) (backup.Manifest, error) {
	known, err := h.loadState(ctx, cluster)
	switch {
	case err != nil:
		return backup.Manifest{}, err
	case known.Established.IsZero():
		return backup.Manifest{}, idleError("there is nothing to back up: no cluster has been established yet")
	case known.Rebuild.Cause != "":
		return backup.Manifest{}, idleError("there is nothing to back up: the cluster is sealed or is being restored")
	}
	client, err := h.connect(ctx, cluster)
	if err != nil {
		return backup.Manifest{}, err
	}
	failures := []error{errors.New("no serving voter gave a snapshot")}
	for s, err := range h.sources(ctx, client, known) {
		if err == nil {
			m := backup.Manifest{Kind: kind, Taken: h.now().UTC(), ClusterID: known.ID}
			if m, err = h.upload(ctx, cluster, client, s, m); err == nil {
				return m, h.catalog(cluster).Record(ctx, m)
			}
		}
		slog.Warn("member passed over", "cluster", cluster.Name, "instance", s.instance, "error", err)
		failures = append(failures, fmt.Errorf("%s: %w", s.instance, err))
	}
	return backup.Manifest{}, errors.Join(failures...)
}

// upload streams one member's snapshot to the bucket, and returns m with what it holds.
func (h *handler) upload(ctx context.Context, cluster spec.Cluster, client members, from source, m backup.Manifest) (backup.Manifest, error) {
	err := client.Snapshot(ctx, from.address, func(s etcd.Snapshot) error {
		m.Snapshot = state.Snapshot{Revision: s.Revision, Keys: s.Keys, EtcdVersion: from.status.Version}
		m.Snapshot.Key = backup.NewFileKey(cluster.Name, m)
		file := snapfile.NewReader(s)
		err := h.bucket.Upload(ctx, m.Snapshot.Key, file)
		m.Snapshot.SHA256, m.Snapshot.Size, m.Hash = file.SHA256(), file.Size(), s.Hash
		return err
	})
	return m, err
}

func (h *handler) loadState(ctx context.Context, cluster spec.Cluster) (state.Cluster, error) {
	var known state.Cluster
	if _, err := state.Load(ctx, h.bucket, spec.StateKey(cluster.Name), &known); err != nil && !errors.Is(err, state.ErrNotFound) {
		return state.Cluster{}, fmt.Errorf("read the cluster's state: %w", err)
	}
	return known, nil
}
