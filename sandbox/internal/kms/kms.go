// Package kms is the sandbox's KMS. It encrypts nothing: S3 and Secrets Manager
// note a key, and ask whether it may be used. A key's policy is stored, but has no effect.
package kms

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"sync"

	"github.com/quorate/quorate/sandbox/internal/wire"
)

// Service holds the account's keys.
type Service struct {
	mu sync.Mutex
	// keys are by ARN.
	keys map[string]*key
}

type key struct {
	disabled bool
	policy   string
}

// New returns a service without keys.
func New() *Service { return &Service{keys: map[string]*key{}} }

// Add makes a key, unless it exists.
func (s *Service) Add(arn, policy string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys[arn] == nil {
		s.keys[arn] = &key{policy: policy}
	}
}

// Usable fails for a key that is missing or disabled. Those of other regions and accounts are taken to be sound.
func (s *Service) Usable(arn string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch k := s.keys[arn]; {
	case k == nil && strings.HasPrefix(arn, wire.ARN("kms", "")):
		return wire.Invalid("KMS.NotFoundException", "Key '%s' does not exist", arn)
	case k != nil && k.disabled:
		return wire.Invalid("KMS.DisabledException", "%s is disabled.", arn)
	}
	return nil
}

// API returns the KMS API.
func (s *Service) API() wire.Service {
	return wire.JSON("kms", wire.Operations{
		"DescribeKey":  wire.Op(s.describe),
		"DisableKey":   wire.Op(s.switchKey("DisableKey", true)),
		"EnableKey":    wire.Op(s.switchKey("EnableKey", false)),
		"GetKeyPolicy": wire.Op(s.getPolicy),
		"PutKeyPolicy": wire.Op(s.putPolicy),
	})
}

type reference struct {
	KeyID string `json:"KeyId"`
}

func (r reference) arn() string {
	if strings.HasPrefix(r.KeyID, "arn:") {
		return r.KeyID
	}
	return wire.ARN("kms", "key/"+r.KeyID)
}

// use authorizes an action on a key, and then runs f with the lock held.
func (s *Service) use(ctx context.Context, action string, r reference, f func(*key)) error {
	if err := wire.Authorize(ctx, "kms:"+action, r.arn(), nil); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.keys[r.arn()]
	if k == nil {
		return wire.Invalid("NotFoundException", "Key '%s' does not exist", r.arn())
	}
	f(k)
	return nil
}

type metadata struct {
	reference
	Arn, KeyState, KeySpec, KeyUsage, KeyManager string
	Enabled                                      bool
}

func (s *Service) describe(ctx context.Context, in reference) (out struct{ KeyMetadata metadata }, err error) {
	err = s.use(ctx, "DescribeKey", in, func(k *key) {
		out.KeyMetadata = metadata{reference{path.Base(in.arn())}, in.arn(), "Enabled", "SYMMETRIC_DEFAULT", "ENCRYPT_DECRYPT", "CUSTOMER", !k.disabled}
		if k.disabled {
			out.KeyMetadata.KeyState = "Disabled"
		}
	})
	return out, err
}

func (s *Service) switchKey(action string, off bool) func(context.Context, reference) (struct{}, error) {
	return func(ctx context.Context, in reference) (struct{}, error) {
		return struct{}{}, s.use(ctx, action, in, func(k *key) { k.disabled = off })
	}
}

type policyInput struct {
	reference
	PolicyName, Policy string
}

func (s *Service) getPolicy(ctx context.Context, in policyInput) (out struct{ Policy string }, err error) {
	err = s.use(ctx, "GetKeyPolicy", in.reference, func(k *key) { out.Policy = k.policy })
	return out, err
}

func (s *Service) putPolicy(ctx context.Context, in policyInput) (struct{}, error) {
	if !json.Valid([]byte(in.Policy)) {
		return struct{}{}, wire.Invalid("MalformedPolicyDocumentException", "The policy is not JSON.")
	}
	return struct{}{}, s.use(ctx, "PutKeyPolicy", in.reference, func(k *key) { k.policy = in.Policy })
}
