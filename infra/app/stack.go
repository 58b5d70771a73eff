package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/quorate/quorate/shared/config"
	"github.com/quorate/quorate/shared/spec"
)

// newStack applies those of the account's rules that are about the stack, and not about its resources.
func newStack(app awscdk.App, cfg *config.Config) awscdk.Stack {
	// The CDK's CLI checks the bootstrap version by itself.
	synthesizer := &awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: jsii.Bool(false)}
	if qualifier := cfg.Account.BootstrapQualifier; qualifier != "" {
		synthesizer.Qualifier = &qualifier
	}
	stack := awscdk.NewStack(app, jsii.String("Quorate"), &awscdk.StackProps{
		StackName:             jsii.String(spec.StackName(cfg.Name)),
		Description:           jsii.String("Quorate: etcd on Auto Scaling (" + cfg.Name + ")"),
		Synthesizer:           awscdk.NewDefaultStackSynthesizer(synthesizer),
		TerminationProtection: &cfg.Account.TerminationProtection,
	})
	for key, value := range cfg.Tags {
		// CloudFormation would pass those on to every security group.
		if !config.IsClusterTag(key) {
			stack.AddStackTag(&key, &value)
		}
	}
	return stack
}
