package main

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/config"
)

func TestTheStackFollowsTheAccountsRules(t *testing.T) {
	cfg, err := config.Load("../../examples/locked-down.yaml")
	require.NoError(t, err)
	cfg.Tags["KubernetesCluster"] = "prod"
	defer jsii.Close()
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), BuiltinCloudFormationValidation: new(false)})
	id := newStack(app, cfg).ArtifactId()
	stack := app.Synth(nil).GetStackArtifact(id)
	require.True(t, *stack.TerminationProtection())
	require.Contains(t, *stack.AssumeRoleArn(), "role/cdk-platform-deploy-role")
	require.Equal(t, map[string]*string{"cost-center": new("4711"), "data-class": new("confidential")}, *stack.Tags())
}
