package preflight_test

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/config"
	"github.com/quorate/quorate/shared/preflight"
)

// The end-to-end test provokes every finding in a sandbox. These check that a fault makes no second one.

const (
	existing = `network: {vpcId: vpc-01234567, subnetIds: [subnet-0000000a, subnet-0000000b, subnet-0000000c]}
dns: {zone: demo.internal, zoneId: Z1}
account: {kmsKeyArn: "arn:aws:kms:eu-west-1:123456789012:key/1"}`
	fresh = "dns: {zone: demo.internal, zoneId: Z1}"
)

func parse(t *testing.T, settings string) *config.Config {
	cfg, err := config.Parse("quorate.yaml", []byte(`apiVersion: quorate/v1
name: demo
pools: {etcd: {size: 3, instanceType: m7i.large, otherInstanceTypes: [m6i.large], etcd: {main: {}}}}
`+settings))
	require.NoError(t, err)
	return cfg
}

func sound() (s preflight.Survey) {
	s.Partition, s.Region, s.Account = "aws", "eu-west-1", "123456789012"
	s.Bootstrapped.Value, s.Zones.Value, s.Images.Value = true, []string{"a", "b", "c"}, map[string]bool{"etcd": true}
	s.InstanceTypes.Value = map[string][]string{"m7i.large": s.Zones.Value, "m6i.large": s.Zones.Value}
	s.VPC.Value, s.Subnets.Value = &preflight.VPC{DNSSupport: true, DNSHostnames: true}, map[string]preflight.Subnet{}
	for n, zone := range s.Zones.Value {
		id := "subnet-0000000" + zone
		s.Subnets.Value[id] = preflight.Subnet{ID: id, Zone: zone, CIDR: netip.MustParsePrefix(fmt.Sprintf("10.0.%d.0/24", n))}
	}
	s.RouteTables.Value = []preflight.RouteTable{{ID: "rtb-1", Main: true, Exit: "nat-1"}}
	s.HostedZone.Value = &preflight.HostedZone{Name: "demo.internal"}
	s.Key.Value = &preflight.Key{State: "Enabled", Spec: "SYMMETRIC_DEFAULT", Manager: "CUSTOMER"}
	s.KeyPolicy.Value = `{"Statement": {"Effect": "Allow", "Principal": "*", "Action": "*"}}`
	return s
}

func TestEachFaultIsOneFinding(t *testing.T) {
	const failed, warned = preflight.Failed, preflight.Warned
	for _, tc := range []struct {
		settings string
		spoil    func(*preflight.Survey)
		result   preflight.Result
		cause    string
	}{
		{fresh, func(s *preflight.Survey) { s.Zones.Value = s.Zones.Value[:2] }, failed, "sees only a, b"},
		{fresh, func(s *preflight.Survey) { s.HostedZone.Value.Private = true }, warned, "does not attach it"},
		{fresh, func(s *preflight.Survey) { delete(s.InstanceTypes.Value, "m6i.large") }, warned, "only its other types"},
		{fresh, func(s *preflight.Survey) { s.Images.Value = nil }, failed, "no image of "},
		{existing, func(s *preflight.Survey) { s.Key.Value.State = "PendingDeletion" }, failed, "scheduled for deletion"},
		{existing, func(s *preflight.Survey) { s.Key.Value.Spec = "RSA_2048" }, failed, "RSA_2048"},
		{existing, func(s *preflight.Survey) { s.RouteTables.Value[0].Broken = true }, failed, "nat-1, which is gone"},
		{existing, func(s *preflight.Survey) {
			s.RouteTables.Value = append(s.RouteTables.Value, preflight.RouteTable{ID: "rtb-2", Subnets: []string{"subnet-0000000b"}})
		}, failed, "from subnet-0000000b to autoscaling, ec2, events, logs, route53, s3, secretsmanager: no endpoint serves them, and rtb-2"},
		{existing, func(s *preflight.Survey) {
			s.Endpoints.Value = []preflight.Endpoint{{ID: "vpce-1", Service: "com.amazonaws.route53", PrivateDNS: true, SecurityGroups: []string{"sg-1"}}}
			s.SecurityGroups.Value = map[string]preflight.SecurityGroup{"sg-1": {Others: true}}
		}, warned, "to route53: no security group of endpoint vpce-1"},
		// A deploy of this config would delete the endpoint that the stack once made.
		{existing, func(s *preflight.Survey) {
			s.RouteTables.Value[0].Exit = ""
			s.Endpoints.Value = []preflight.Endpoint{{Service: "com.amazonaws.eu-west-1.s3", Deployment: "demo", RouteTables: []string{"rtb-1"}}}
		}, failed, "route53, s3, secretsmanager"},
	} {
		cfg, survey := parse(t, tc.settings), sound()
		require.Equal(t, preflight.Passed, preflight.Run(cfg, survey).Result)
		tc.spoil(&survey)
		report := preflight.Run(cfg, survey)
		var findings []preflight.Finding
		for _, check := range report.Checks {
			findings = append(findings, check.Findings...)
		}
		require.Len(t, findings, 1, tc.cause)
		require.Contains(t, findings[0].Cause, tc.cause)
		require.Equal(t, tc.result, report.Result, tc.cause)
	}
}

func TestALookThatFailedNeitherPassesNorFails(t *testing.T) {
	for settings, answers := range map[string][]string{
		fresh:    {"Bootstrapped", "Zones", "InstanceTypes", "Images", "HostedZone"},
		existing: {"VPC", "Subnets", "RouteTables", "Endpoints", "SecurityGroups", "HostedZone", "Key", "KeyPolicy"},
	} {
		for _, name := range answers {
			survey := sound()
			answer := reflect.ValueOf(&survey).Elem().FieldByName(name)
			answer.SetZero()
			answer.FieldByName("Err").Set(reflect.ValueOf(errors.New("denied")))
			require.Equal(t, preflight.Unchecked, preflight.Run(parse(t, settings), survey).Result, name)
		}
	}
}
