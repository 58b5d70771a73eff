package main

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/config"
)

func TestTheStackFollowsTheAccountsRules(t *testing.T) {
	cfg, err := config.Load("../../examples/locked-down.yaml")
	require.NoError(t, err)
	cfg.Tags["KubernetesCluster"] = "prod"
	stack := newStack(awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())}), cfg)
	require.True(t, *stack.TerminationProtection())
	require.Equal(t, "platform", *stack.Synthesizer().BootstrapQualifier())
	require.Equal(t, map[string]*string{"cost-center": new("4711"), "data-class": new("confidential")}, *stack.Tags().TagValues())
}
