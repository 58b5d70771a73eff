package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate/quorate/shared/adapter/secrets"
	"github.com/quorate/quorate/shared/pki"
	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/state"
)

// ensureSecrets makes the secrets that are missing, and changes none that is there.
// settled holds the user's authorities that the stack has already been deployed with.
func (h *handler) ensureSecrets(ctx context.Context, s settings, settled []spec.OwnAuthority) error {
	for _, cluster := range s.Clusters {
		for _, kind := range []spec.Authority{spec.PeerCA, spec.ClientCA} {
			a := authority{deployment: s.Deployment, cluster: cluster, kind: kind, protection: s.protection}
			for _, own := range s.own {
				if own.Cluster == cluster.Name && own.Authority == kind {
					a.source, a.settled = own.SecretARN, slices.Contains(settled, own)
				}
			}
			if err := h.ensureAuthority(ctx, a); err != nil {
				return withRestoreAdvice(err, a.secret())
			}
		}
	}
	if !slices.ContainsFunc(s.Pools, func(p spec.Pool) bool { return p.Drain != spec.Drain{} }) {
		return nil
	}
	name := spec.KubeconfigSecret(s.Name)
	err := h.secrets.Reserve(ctx, name, "The kubeconfig with which Quorate drains nodes. It is yours to fill, and outlives the stack.", s.protection)
	return withRestoreAdvice(err, name)
}

func withRestoreAdvice(err error, secret string) error {
	if errors.Is(err, secrets.ErrDeleting) {
		return fmt.Errorf("%w: run aws secretsmanager restore-secret --secret-id %s, and deploy again", err, secret)
	}
	return err
}

// authority is one of a cluster's two.
type authority struct {
	deployment spec.Deployment
	cluster    spec.Cluster
	kind       spec.Authority
	protection spec.Protection
	// source is the user's secret that it is copied from. It is empty if Quorate makes it.
	source string
	// settled means that the copy is known to be the source's, which the user is then free to delete.
	settled bool
}

func (a authority) secret() string { return a.kind.SecretName(a.deployment.Name, a.cluster.Name) }

func (h *handler) ensureAuthority(ctx context.Context, a authority) error {
	switch err := h.secrets.Check(ctx, a.secret()); {
	case err == nil && a.source != "" && !a.settled:
		return h.compareAuthority(ctx, a)
	case !errors.Is(err, state.ErrNotFound):
		return err
	}
	// The copy function brings in those of a cluster that begins with another deployment's backup.
	if err := h.checkUnused(ctx, a); err != nil || a.cluster.Seeded && a.source == "" {
		return err
	}
	made, err := h.makeAuthority(ctx, a, a.cluster.CertificateLifetime)
	if err != nil {
		return err
	}
	return h.secrets.Create(ctx, a.secret(), made, a.protection)
}

// checkUnused refuses a new authority where it would lock out every member and client that trusts the old one.
func (h *handler) checkUnused(ctx context.Context, a authority) error {
	d, cluster := a.deployment, a.cluster.Name
	var known state.Cluster
	if _, err := state.Load(ctx, h.bucket(d), spec.StateKey(cluster), &known); err != nil && !errors.Is(err, state.ErrNotFound) {
		return fmt.Errorf("secret %s is missing, and whether cluster %s ever used it is unknown: %w", a.secret(), cluster, err)
	}
	if known.Established.IsZero() {
		return nil
	}
	return fmt.Errorf("secret %s is missing, but cluster %s was established on %s and its members and clients trust no other authority: "+
		"create the secret again from a copy, or deploy under another name and give quorate restore a snapshot from s3://%s/%s",
		a.secret(), cluster, known.Established.Format(time.DateOnly), d.Bucket, spec.BackupPrefix(cluster))
}

// makeAuthority returns a new authority, or the user's if that is valid for long enough.
func (h *handler) makeAuthority(ctx context.Context, a authority, validFor time.Duration) (*pki.Authority, error) {
	now := h.now()
	if a.source == "" {
		return pki.NewAuthority(fmt.Sprintf("%s %s %s", a.deployment.Name, a.cluster.Name, a.kind), now)
	}
	secret, err := h.secrets.Foreign(ctx, a.source)
	if err != nil {
		return nil, err
	}
	own, err := pki.ImportAuthority(secret, now, now.Add(validFor))
	if err != nil {
		return nil, fmt.Errorf("secret %s cannot be the %s of cluster %s: %w", a.source, a.kind, a.cluster.Name, err)
	}
	return own, nil
}

// compareAuthority fails a deploy that would otherwise seem to have put the user's authority in place.
func (h *handler) compareAuthority(ctx context.Context, a authority) error {
	own, err := h.makeAuthority(ctx, a, 0)
	if err != nil {
		return err
	}
	stored, err := h.secrets.Authority(ctx, a.secret())
	if err != nil {
		return err
	}
	if stored.Certificate != own.Certificate {
		return fmt.Errorf("cluster %s already has another %s, in secret %s, and its members and clients would not trust the one in %s: %s",
			a.cluster.Name, a.kind, a.secret(), a.source, moveAdvice)
	}
	return nil
}
