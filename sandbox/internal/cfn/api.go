package cfn

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/quorate/quorate/sandbox/internal/wire"
)

type describeStacksOutput struct {
	Stacks struct {
		Members []stackDescription `xml:"member"`
	}
}

type stackDescription struct {
	StackName         string
	StackID           string `xml:"StackId"`
	StackStatus       string
	StackStatusReason string `xml:",omitempty"`
	CreationTime      time.Time
	LastUpdatedTime   *time.Time          `xml:",omitempty"`
	Outputs           []outputDescription `xml:"Outputs>member"`
}

type outputDescription struct{ OutputKey, OutputValue string }

// API returns CloudFormation's API, which here only describes.
func (e *Engine) API() wire.Service {
	return wire.Query("cloudformation", wire.Operations{"DescribeStacks": wire.Op(e.describeStacks)})
}

func (e *Engine) describeStacks(ctx context.Context, in struct{ StackName string }) (describeStacksOutput, error) {
	var out describeStacksOutput
	found := e.find(in.StackName)
	arn := wire.ARN("cloudformation", "stack/"+in.StackName+"/*")
	if len(found) > 0 && in.StackName != "" {
		arn = found[0].StackID
	}
	if err := wire.Authorize(ctx, "cloudformation:DescribeStacks", arn, nil); err != nil {
		return out, err
	}
	if len(found) == 0 && in.StackName != "" {
		return out, wire.Invalid("ValidationError", "Stack with id %s does not exist", in.StackName)
	}
	out.Stacks.Members = found
	return out, nil
}

// find looks a stack up by name or id, or all of them by "". A deleted stack is found by its id alone.
func (e *Engine) find(name string) (found []stackDescription) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(e.stacks)) {
		if s := e.stacks[key]; name == s.id || s.status != "DELETE_COMPLETE" && (name == s.name || name == "") {
			found = append(found, s.describe())
		}
	}
	return found
}

func (s *stack) describe() stackDescription {
	d := stackDescription{StackName: s.name, StackID: s.id, StackStatus: s.status, StackStatusReason: s.reason, CreationTime: s.created}
	if updated := s.updated; !updated.IsZero() {
		d.LastUpdatedTime = &updated
	}
	for _, key := range slices.Sorted(maps.Keys(s.outputs)) {
		d.Outputs = append(d.Outputs, outputDescription{key, s.outputs[key]})
	}
	return d
}
