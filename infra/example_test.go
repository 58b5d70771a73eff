package infra_test

import (
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/jsii-runtime-go"

	"github.com/quorate/quorate/infra"
	"github.com/quorate/quorate/shared/config"
)

// etcd goes into a VPC and a zone that exist, for servers to use and a role to watch.
func Example() {
	cfg, err := config.Load("example/quorate.yaml")
	if err != nil {
		log.Fatal(err)
	}
	out, err := os.MkdirTemp("", "cdk.out")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(out) }()
	stack := awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: &out}), jsii.String("Platform"), nil)
	vpc := awsec2.Vpc_FromVpcAttributes(stack, jsii.String("Vpc"), &awsec2.VpcAttributes{
		VpcId:             jsii.String("vpc-0a1b2c3d"),
		AvailabilityZones: jsii.Strings("eu-west-1a", "eu-west-1b", "eu-west-1c"),
		PrivateSubnetIds:  jsii.Strings("subnet-0000000a", "subnet-0000000b", "subnet-0000000c"),
	})
	zone := awsroute53.HostedZone_FromHostedZoneAttributes(stack, jsii.String("Zone"), &awsroute53.HostedZoneAttributes{
		HostedZoneId: jsii.String("Z0123456789"), ZoneName: jsii.String("corp.internal"),
	})

	etcd, err := infra.New(stack, "Etcd", infra.Props{Config: cfg, Assets: "../bin/assets", VPC: vpc, Zone: zone})
	if err != nil {
		fmt.Println(err)
		return
	}

	servers := awsec2.NewSecurityGroup(stack, jsii.String("Servers"), &awsec2.SecurityGroupProps{Vpc: vpc})
	etcd.Connections().AllowDefaultPortFrom(servers, nil)
	etcd.GrantLook(awsiam.NewRole(stack, jsii.String("Monitor"), &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()}))
	etcd.Clusters["main"].MetricQuotaUsed(nil).CreateAlarm(stack, jsii.String("HalfFull"), &awscloudwatch.CreateAlarmOptions{
		Threshold: jsii.Number(50), EvaluationPeriods: jsii.Number(3),
	})
	fmt.Println(etcd.Endpoints[0])
	// Output: https://platform-etcd0.corp.internal:2379
}
