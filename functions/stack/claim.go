package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/quorate/quorate/shared/adapter/stacks"
	"github.com/quorate/quorate/shared/spec"
	"github.com/quorate/quorate/shared/state"
)

// claim refuses a deploy before CloudFormation has touched anything, and itself changes nothing.
//
// It is served by a copy of this function that has no fixed name. The stack function could not speak: under
// another construct id or in a second stack its name is taken, and a new name is a new service token.
func (h *handler) claim(ctx context.Context, r *stacks.Request) error {
	if r.Type == cfn.RequestDelete {
		return nil
	}
	next, err := parseClaim(r.Properties)
	if err != nil {
		return err
	}
	if r.Type == cfn.RequestCreate {
		return h.claimName(ctx, r.StackID, next)
	}
	if phase, err := h.phase(ctx, r.StackID); err != nil || phase == stacks.RollingBack {
		return err
	}
	old, err := parseClaim(r.OldProperties)
	if err != nil {
		return err
	}
	if err := checkIdentity(old.settings, next.settings); err != nil {
		return err
	}
	if err := checkHomes(old.Homes, next.Homes); err != nil {
		return err
	}
	if err := h.checkGuests(ctx, old, next); err != nil {
		return err
	}
	return h.claimGroups(ctx, slices.DeleteFunc(next.Groups, func(g spec.GroupStem) bool { return slices.Contains(old.Groups, g) }))
}

// claimed is Claim's properties, parsed.
type claimed struct {
	spec.ClaimProperties
	settings settings
}

func parseClaim(raw []byte) (c claimed, err error) {
	if c.ClaimProperties, err = properties[spec.ClaimProperties](raw); err == nil {
		c.settings, err = parseSetup(raw)
	}
	return c, err
}

// claimName goes by the stack function, which exists for as long as a deployment of that name does.
func (h *handler) claimName(ctx context.Context, stackID string, c claimed) error {
	function, err := arn.Parse(stackID)
	if err != nil {
		return fmt.Errorf("parse stack id: %w", err)
	}
	name := c.settings.Name
	function.Service, function.Resource = "lambda", "function:"+spec.Stack.Name(name)
	switch holder, err := h.origin(ctx, function.String()); {
	case errors.Is(err, state.ErrNotFound):
		return h.claimGroups(ctx, c.Groups)
	case err != nil:
		return fmt.Errorf("whether a deployment named %s exists is unknown: %w", name, err)
	case holder.StackID == "":
		return nil // If it is another's after all, CloudFormation will fail on its name.
	case holder.StackID != stackID:
		return fmt.Errorf("the stack %s already holds a deployment named %s, and this one would take over its bucket, CAs and volumes: "+
			"choose another name or, to move the deployment here with its data, destroy it there first", holder.StackName, name)
	case holder.LogicalID != c.StackFunction:
		return fmt.Errorf("the construct of deployment %s has another id or scope (logical id %s, was %s), so CloudFormation would replace "+
			"its groups and delete the instances that hold its data: put the id back, or remove the construct in one deploy and add it in the next",
			name, c.StackFunction, holder.LogicalID)
	}
	// An earlier release, which made no claim, deployed this very construct.
	return nil
}

// claimGroups refuses the names of groups that exist. CloudFormation would too,
// but only once the functions, which go by those names, had acted on the instances.
func (h *handler) claimGroups(ctx context.Context, added []spec.GroupStem) error {
	for _, stem := range added {
		switch group, err := h.group(ctx, stem); {
		case err != nil:
			return err
		case group.Exists:
			return fmt.Errorf("an Auto Scaling group named %s exists, and is not this deployment's: rename the pool, or set its groupName", stem)
		}
	}
	return nil
}

func checkHomes(old, next map[string]spec.Home) error {
	for _, cluster := range slices.Sorted(maps.Keys(old)) {
		was, is := old[cluster], next[cluster]
		if was.Pool != is.Pool {
			return fmt.Errorf("the pool of cluster %s cannot change from %q to %q, which would replace its group: %s", cluster, was.Pool, is.Pool, moveAdvice)
		}
		// A slot that moves leaves its volume behind. That is how it escapes a lost zone; more than one zone's worth is a mistake.
		left := map[string]bool{}
		for slot := range min(len(was.Slots), len(is.Slots)) {
			if was.Slots[slot] != is.Slots[slot] {
				left[was.Slots[slot]] = true
			}
		}
		if len(left) > 1 {
			return fmt.Errorf("the slots of cluster %s cannot move from %v to %v at once, since a volume cannot follow its slot to another zone: "+
				"put the subnets and zones back in their order, or move the slots of one zone in each deploy", cluster, was.Slots, is.Slots)
		}
	}
	return nil
}
