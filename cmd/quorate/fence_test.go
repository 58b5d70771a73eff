package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/status"
)

func TestFenceNamesItsInstancesAndItsRisk(t *testing.T) {
	for _, args := range [][]string{
		{"fence", "--zone", "eu-west-1b"},
		{"fence", "--instance", "i-b", "i-c"},
		{"fence", "--instance", "i-c,i-b", "--instance", "i-b"},
	} {
		f := newFixture(t)
		f.cluster.Instances[2].Zone = "eu-west-1b"
		plan, _ := f.run(1, args...)
		require.Regexp(t, `(?s)STATE\ni-b .*\ni-c .*two clusters can accept writes`, plan)
		require.Empty(t, f.orders)

		f.run(0, append(args, "--yes")...)
		require.Equal(t, []status.Command{{Verb: status.Fence, Cluster: "main", Instances: []string{"i-b", "i-c"}}}, f.orders)
	}
}

func TestFenceRefuses(t *testing.T) {
	f := newFixture(t)
	f.refuses(`no instance "i-z"`, "fence", "--instance", "i-a,i-z", "--yes")
	f.refuses(`no instance in zone "us-east-1a"`, "fence", "--zone", "us-east-1a", "--yes")
	f.refuses(`unexpected argument "eu-west-1b"`, "fence", "--zone", "eu-west-1a", "eu-west-1b", "--yes")
	f.refusal = errors.New("i-a is serving")
	f.refuses("i-a is serving\nnothing was changed", "fence", "--instance", "i-a", "--yes")
}
