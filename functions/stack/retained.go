package main

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/quorate/quorate/shared/adapter/awsconfig"
	"github.com/quorate/quorate/shared/records"
	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/state"
)

// volumeLedger is the document at spec.VolumesKey.
type volumeLedger struct {
	state.Header
	// Clusters keeps a cluster that the config has dropped, since its volumes remain.
	Clusters map[string]peering `json:"clusters"`
}

// peering is what the peer URLs on a cluster's volumes are made from.
type peering struct {
	Zone     string `json:"zone"`
	PeerPort int    `json:"peerPort"`
}

// trackVolumes refuses what the volumes of an earlier stack could not follow, and records how this stack writes them.
func (h *handler) trackVolumes(ctx context.Context, d spec.Deployment) error {
	bucket, ledger := h.bucket(d), volumeLedger{Clusters: map[string]peering{}}
	if _, err := state.Load(ctx, bucket, spec.VolumesKey, &ledger); err != nil && !errors.Is(err, state.ErrNotFound) {
		return err
	}
	before := maps.Clone(ledger.Clusters)
	for _, c := range d.Clusters {
		is := peering{d.Zone, c.PeerPort}
		if was, known := before[c.Name]; known && (was != is || c.Volume == nil) {
			if err := checkNoData(ctx, bucket, d, c.Name, was); err != nil {
				return err
			}
			delete(ledger.Clusters, c.Name)
		}
		if c.Volume != nil {
			ledger.Clusters[c.Name] = is
		}
	}
	if maps.Equal(before, ledger.Clusters) {
		return nil
	}
	return state.Put(ctx, bucket, spec.VolumesKey, &ledger)
}

// checkNoData leaves a config free to change after a first deploy that failed.
func checkNoData(ctx context.Context, bucket state.Objects, d spec.Deployment, cluster string, was peering) error {
	var known state.Cluster
	if _, err := state.Load(ctx, bucket, spec.StateKey(cluster), &known); err != nil && !errors.Is(err, state.ErrNotFound) {
		return err
	}
	if known.Established.IsZero() {
		return nil
	}
	return fmt.Errorf("cluster %s has retained volumes, written with storage: volume, dns.zone: %s and ports.peer: %d, "+
		"and with anything else its members would not find each other or their data: %s; if you have deleted the volumes, delete s3://%s/%s too",
		cluster, was.Zone, was.PeerPort, moveAdvice, d.Bucket, spec.VolumesKey)
}

// checkNames refuses a cluster whose names another deployment has in the zone: they would lead its clients to the wrong data.
func (h *handler) checkNames(ctx context.Context, d, old spec.Deployment) error {
	for _, c := range d.Clusters {
		if _, running := old.Cluster(c.Name); running {
			continue
		}
		names := spec.NewDNS(d.Name, c.Name, d.Zone)
		listed, err := h.zone(d).List(ctx, names)
		// A zone that does not exist holds nobody's names. The lifecycle function reports it.
		if err != nil && !awsconfig.HasCode(err, "NoSuchHostedZone") {
			return fmt.Errorf("read the hosted zone %s: %w", d.ZoneID, err)
		}
		if rival := records.NewSet(names, d.Bucket, listed).Rival(); rival != "" {
			return fmt.Errorf("the name %s belongs to the deployment with the bucket %s: rename cluster %s, use another zone or, "+
				"if that deployment is gone for good, delete the TXT record %s and the records that it lists", names.All(), rival, c.Name, names.Owner())
		}
	}
	return nil
}
