// Command example is a CDK app of one's own with Quorate in it. Copy it into a new module, and run
//
//	npx cdk synth --app 'go run .' -c assets=/path/to/bin/assets
package main

import (
	"log"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/jsii-runtime-go"

	"github.com/quorate/quorate/infra"
	"github.com/quorate/quorate/shared/config"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, jsii.String("Platform"), nil)
	assets, _ := app.Node().TryGetContext(jsii.String("assets")).(string)
	cfg, err := config.Load("quorate.yaml")
	if err != nil {
		return err
	}

	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{AvailabilityZones: threeZones()})
	zone := awsroute53.NewPrivateHostedZone(stack, jsii.String("Zone"), &awsroute53.PrivateHostedZoneProps{ZoneName: &cfg.DNS.Zone, Vpc: vpc})
	etcd, err := infra.New(stack, "Etcd", infra.Props{Config: cfg, Assets: assets, VPC: vpc, Zone: zone})
	if err != nil {
		return err
	}

	servers := awsec2.NewSecurityGroup(stack, jsii.String("Servers"), &awsec2.SecurityGroupProps{Vpc: vpc})
	etcd.Connections().AllowDefaultPortFrom(servers, jsii.String("Our servers"))

	monitor, operator := newRole(stack, "Monitor"), newRole(stack, "Operator")
	etcd.GrantLook(monitor)
	etcd.GrantOperate(operator)

	awscdk.NewCfnOutput(stack, jsii.String("ZoneId"), &awscdk.CfnOutputProps{Value: zone.HostedZoneId()})
	app.Synth(nil)
	return nil
}

// threeZones is for a stack with no account and region, in which the CDK would take two.
func threeZones() *[]*string {
	var zones []*string
	for i := range 3 {
		zones = append(zones, awscdk.Fn_Select(jsii.Number(i), awscdk.Fn_GetAzs(nil)))
	}
	return &zones
}

func newRole(stack awscdk.Stack, id string) awsiam.Role {
	role := awsiam.NewRole(stack, &id, &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()})
	awscdk.NewCfnOutput(stack, jsii.String(id+"Arn"), &awscdk.CfnOutputProps{Value: role.RoleArn()})
	return role
}
