package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	r53types "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/sandbox"
	"github.com/quorate/quorate/shared/endpoint"
	"github.com/quorate/quorate/shared/preflight"
	"github.com/quorate/quorate/shared/spec"
)

// What examples/locked-down.yaml names, and a second key.
const (
	lockedVPC, lockedTable, lockedZone = "vpc-0a1b2c3d4e5f60718", "rtb-0a1b2c3d4e5f60718", "Z0123456789ABCDEFGHIJ"
	firstKey                           = "arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
	secondKey                          = "arn:aws:kms:eu-west-1:123456789012:key/2222abcd-12ab-34cd-56ef-1234567890ab"
)

func TestALockedDownAccountFromPreflightToDestroy(t *testing.T) {
	if err := sandbox.Namespaces(); err != nil {
		require.Empty(t, os.Getenv("QUORATE_NO_SKIP"), err)
		t.Skip(err)
	}
	r, file := newRig(t), exampleFile("locked-down")
	require.NoError(t, r.Provide(file))
	r.provokeByConfig()
	r.provokeInTheNetwork()
	r.provokeElsewhere()

	t.Log("with all of that mended, the example deploys, and works through its endpoints alone")
	require.Contains(t, r.quorate(0, "preflight", "-f", file).stdout, "passed     paths")
	require.NoError(t, r.deploy(example("locked-down")))
	require.Equal(t, preflight.Passed, cliJSON[preflight.Report](r, "preflight", "-f", file).Result, "its own endpoints are not in its way")
	r = r.rigFor(cluster)
	old := r.startClients().Followers()[0]
	require.NoError(t, r.group.Crash(r.ctx(), old.ID))
	r.settle(3, old.ID)
	backup := cliJSON[listedBackup](r, "snapshot", "create", "-f", file)
	r.requireGuarantees()
	r.requireAnEndpointForEveryCall(cliJSON[[]endpoint.Service](r, "requirements", "endpoints", "-f", file))

	tags := map[string]string{"cost-center": "4711", "data-class": "confidential"}
	r.requireProtection(spec.Protection{KeyARN: firstKey, Tags: tags})
	require.Equal(t, firstKey, r.keyOfObject(backup.Key))
	volumes := slotted{rig: r}.volumes()
	require.Len(t, volumes, 3)
	for _, v := range volumes {
		require.Equal(t, firstKey, aws.ToString(v.KmsKeyId))
		require.Contains(t, v.Tags, ec2types.Tag{Key: new("cost-center"), Value: new("4711")})
	}
	require.ErrorContains(t, r.Destroy(r.ctx(), nil), "termination protection")

	t.Log("without an endpoint, the sandbox lets no call through")
	r.deleteEndpoint("s3")
	require.Contains(t, r.quorate(1, "snapshot", "create", "-f", file).stderr, "neither a route nor an endpoint that leads to s3")
}

// finds runs a preflight of the example with replacements made in its text, and returns the fix of the finding with that cause.
func (r *rig) finds(result preflight.Result, cause, fix string, replacements ...string) string {
	r.t.Helper()
	code := map[preflight.Result]int{preflight.Unchecked: 1, preflight.Failed: 2}[result]
	out := r.quorate(code, "preflight", "-o", "json", "-f", r.lockedDown(replacements...)).stdout
	var report preflight.Report
	require.NoError(r.t, json.Unmarshal([]byte(out), &report))
	for _, check := range report.Checks {
		for _, f := range check.Findings {
			if f.Result == result && strings.Contains(f.Cause, cause) {
				require.Contains(r.t, f.Fix, fix)
				return f.Fix
			}
		}
	}
	require.Failf(r.t, "the finding is missing", "%s: %s\n%s", result, cause, out)
	return ""
}

func (r *rig) lockedDown(replacements ...string) (file string) {
	file = filepath.Join(r.t.TempDir(), "quorate.yaml")
	text := strings.NewReplacer(replacements...).Replace(string(readFile(r.t, exampleFile("locked-down"))))
	require.NoError(r.t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (r *rig) provokeByConfig() {
	const failed, third, pool = preflight.Failed, ", subnet-0ccccccccccccccc3", "size: 3"
	r.finds(failed, "not bootstrapped in eu-west-1 with the qualifier other", "cdk bootstrap", "Qualifier: platform", "Qualifier: other")
	r.finds(failed, "has no VPC vpc-0fffffff", "network.vpcId", lockedVPC, "vpc-0fffffff")
	r.finds(failed, "has no subnet-0fffffff", "describe-subnets", third, ", subnet-0fffffff")
	r.finds(failed, "no security group sg-0fffffff", "securityGroups", pool, pool+"\n    securityGroups: [sg-0fffffff]")
	r.finds(failed, "no image ami-0fffffff", "pools.etcd.image", pool, pool+"\n    image: ami-0fffffff")
	r.finds(failed, "fewer than three zones, only eu-west-1a, eu-west-1b", "each of three zones", third, "")
	r.finds(failed, "most slots of pool etcd are in eu-west-1a", "pools.etcd.zones", pool, "size: 5\n    zones: [1, 1, 1, 2, 3]")
	r.finds(failed, "no hosted zone ZOTHER", "dns.zoneId", lockedZone, "ZOTHER")
	r.finds(failed, "cannot hold names under other.internal", "dns.zone", "corp.internal", "other.internal")
	r.finds(failed, "already has a hosted zone corp.internal", "set dns.zoneId to "+lockedZone, "zoneId: "+lockedZone, "")
	r.finds(failed, "does not exist", "account.kmsKeyArn", firstKey, secondKey)
	r.finds(failed, "is not in eu-west-1", "account.kmsKeyArn", "kms:eu-west-1", "kms:us-east-1")
	r.finds(failed, "named for the partition aws-cn", "set account.partition to aws",
		"account:", "account:\n  partition: aws-cn", "arn:aws:", "arn:aws-cn:", "[logs]", "[logs, route53]")

	r.finds(failed, "to ec2, route53: no endpoint serves them", "network.endpoints.except", "[logs]", "[logs, ec2, route53]")
	r.finds(failed, "to s3: no endpoint serves them", "add "+lockedTable+" to network.endpoints.routeTableIds", lockedTable, "rtb-0fffffff")
	r.finds(failed, "has no route table rtb-0fffffff", "routeTableIds", lockedTable, "rtb-0fffffff")
	r.finds(failed, "already has an endpoint for logs", "add logs to network.endpoints.except", "[logs]", "[]")
	r.finds(failed, "would not admit their addresses", "network.endpoints.cidrs", "10.20.0.0/16", "10.30.0.0/16")

	fourth := []string{third, third + ", subnet-0ddddddd"}
	require.NoError(r.t, r.Provide(r.lockedDown(fourth...)))
	r.finds(failed, "two of the endpoints' subnets are in eu-west-1a", "network.endpoints.subnetIds", fourth...)
	r.finds(preflight.Warned, "whatever runs in subnet-0ddddddd", "network.endpoints.cidrs", "[10.20.0.0/16]", "[10.20.0.0/20, 10.20.16.0/21]")
}

func (r *rig) provokeInTheNetwork() {
	const failed = preflight.Failed
	network, ctx := ec2.NewFromConfig(r.AWSConfig()), r.ctx()
	must := func(_ any, err error) { r.t.Helper(); require.NoError(r.t, err) }
	for _, on := range []*ec2types.AttributeBooleanValue{{Value: new(false)}, {Value: new(true)}} {
		must(network.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: new(lockedVPC), EnableDnsSupport: on}))
		must(network.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{VpcId: new(lockedVPC), EnableDnsHostnames: on}))
		if !*on.Value {
			r.finds(failed, "DNS hostnames are switched off", "--enable-dns-hostnames")
			r.follow(r.finds(failed, "DNS is switched off", "--enable-dns-support"))
		}
	}

	noEC2 := []string{"[logs]", "[logs, ec2]"}
	behind := func(route ec2.CreateRouteInput, check func()) {
		route.RouteTableId, route.DestinationCidrBlock = new(lockedTable), new("0.0.0.0/0")
		must(network.CreateRoute(ctx, &route))
		check()
		must(network.DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: route.RouteTableId, DestinationCidrBlock: route.DestinationCidrBlock}))
	}
	behind(ec2.CreateRouteInput{GatewayId: new("igw-1")}, func() { r.finds(failed, "no use to a function", "endpoints", noEC2...) })
	behind(ec2.CreateRouteInput{TransitGatewayId: new("tgw-1")}, func() { r.finds(preflight.Warned, "leads to tgw-1", "HTTPS", noEC2...) })
	behind(ec2.CreateRouteInput{NatGatewayId: new("nat-1")}, func() {
		r.quorate(0, "preflight", "-f", r.lockedDown(noEC2...))
		must(network.CreateVpcEndpoint(ctx, &ec2.CreateVpcEndpointInput{
			VpcId: new(lockedVPC), VpcEndpointType: ec2types.VpcEndpointTypeInterface, ServiceName: new("com.amazonaws.eu-west-1.ec2"),
		}))
		r.finds(failed, "no security group of endpoint vpce-", "TCP port 443 in sg-", noEC2...)
		r.deleteEndpoint("ec2")
	})

	names, vpc := route53.NewFromConfig(r.AWSConfig()), &r53types.VPC{VPCId: new(lockedVPC), VPCRegion: sandbox.Region}
	must(names.AssociateVPCWithHostedZone(ctx, &route53.AssociateVPCWithHostedZoneInput{
		HostedZoneId: new(lockedZone), VPC: &r53types.VPC{VPCId: new("vpc-0fffffff"), VPCRegion: sandbox.Region},
	}))
	must(names.DisassociateVPCFromHostedZone(ctx, &route53.DisassociateVPCFromHostedZoneInput{HostedZoneId: new(lockedZone), VPC: vpc}))
	r.follow(r.finds(failed, "is not attached to "+lockedVPC, "associate-vpc-with-hosted-zone"))
	must(names.AssociateVPCWithHostedZone(ctx, &route53.AssociateVPCWithHostedZoneInput{HostedZoneId: new(lockedZone), VPC: vpc}))
}

func (r *rig) provokeElsewhere() {
	const failed = preflight.Failed
	require.NoError(r.t, r.Instances().Withdraw("m7i.large", "eu-west-1c"))
	require.NoError(r.t, r.Instances().Withdraw("com.amazonaws.eu-west-1.events", "eu-west-1b"))
	r.finds(failed, "m7i.large is not offered in eu-west-1c", "another type for pools.etcd")
	r.finds(failed, "com.amazonaws.eu-west-1.events is not offered in eu-west-1b", "network.endpoints.subnetIds")
	r.Instances().Clear()

	undo := r.FailCalls(sandbox.CallFault{Action: "ec2:DescribeRouteTables", Caller: "operator", Mode: sandbox.Deny})
	r.finds(preflight.Unchecked, "DescribeRouteTables: AccessDenied", "credentials")
	undo()

	r.enableKey(firstKey, false)
	r.follow(r.finds(failed, "is Disabled", "enable-key"))
	r.enableKey(firstKey, true)
	setPolicy := func(policy string) {
		_, err := kms.NewFromConfig(r.AWSConfig()).PutKeyPolicy(r.ctx(), &kms.PutKeyPolicyInput{KeyId: new(firstKey), Policy: &policy})
		require.NoError(r.t, err)
	}
	setPolicy(`{"Statement": {"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::123456789012:root"}, "Action": "kms:*", "Resource": "*"}}`)
	r.finds(failed, "AWSServiceRoleForAutoScaling, so no instance can launch", "the statement AutoScaling that quorate requirements key-policy")
	setPolicy(r.quorate(0, "requirements", "key-policy").stdout)
}

// follow gives a fix to the stock AWS CLI, if that is here, which must take it as it stands.
func (r *rig) follow(fix string) {
	r.t.Helper()
	if have(r.t, "aws") {
		succeeds(r.t, r.Env(), strings.Fields(fix)...)
	}
}

func (r *rig) enableKey(key string, on bool) {
	keys := kms.NewFromConfig(r.AWSConfig())
	_, err := keys.DisableKey(r.ctx(), &kms.DisableKeyInput{KeyId: &key})
	if on {
		_, err = keys.EnableKey(r.ctx(), &kms.EnableKeyInput{KeyId: &key})
	}
	require.NoError(r.t, err)
}

func (r *rig) deleteEndpoint(api endpoint.API) {
	network := ec2.NewFromConfig(r.AWSConfig())
	out, err := network.DescribeVpcEndpoints(r.ctx(), &ec2.DescribeVpcEndpointsInput{})
	require.NoError(r.t, err)
	i := slices.IndexFunc(out.VpcEndpoints, func(e ec2types.VpcEndpoint) bool { return api.Behind(*e.ServiceName, sandbox.Region) })
	require.GreaterOrEqual(r.t, i, 0, "there is no endpoint for %s", api)
	_, err = network.DeleteVpcEndpoints(r.ctx(), &ec2.DeleteVpcEndpointsInput{VpcEndpointIds: []string{*out.VpcEndpoints[i].VpcEndpointId}})
	require.NoError(r.t, err)
}

// requireAnEndpointForEveryCall also fails for an endpoint that nothing calls, which would cost money for nothing.
func (r *rig) requireAnEndpointForEveryCall(listed []endpoint.Service) {
	called, want := map[endpoint.API]bool{}, map[endpoint.API]bool{}
	for _, service := range listed {
		want[service.API] = true
	}
	for _, call := range r.Calls() {
		require.NotEqual(r.t, "SandboxNoRoute", call.Outcome, "%+v", call)
		api, _, _ := strings.Cut(call.Action, ":")
		if strings.HasPrefix(call.Caller, "i-") || strings.HasSuffix(call.Caller, "-lifecycle") || strings.HasSuffix(call.Caller, "-backup") {
			called[endpoint.API(api)] = true
		}
	}
	require.Equal(r.t, want, called)
}

func (r *rig) keyOfObject(key string) string {
	d, _ := r.deployed(cluster)
	out, err := s3Client(r.AWSConfig()).HeadObject(r.ctx(), &s3.HeadObjectInput{Bucket: &d.Bucket, Key: &key})
	require.NoError(r.t, err)
	return aws.ToString(out.SSEKMSKeyId)
}

// requireProtection checks the bucket and both CAs. The bucket may have further tags of others'.
func (r *rig) requireProtection(want spec.Protection, others ...s3types.Tag) {
	r.t.Helper()
	d, _ := r.deployed(cluster)
	_, err := s3Client(r.AWSConfig()).PutObject(r.ctx(), &s3.PutObjectInput{Bucket: &d.Bucket, Key: new("probe")})
	require.NoError(r.t, err)
	require.Equal(r.t, want.KeyARN, r.keyOfObject("probe"))
	for key, value := range want.Tags {
		others = append(others, s3types.Tag{Key: &key, Value: &value})
	}
	bucket, err := s3Client(r.AWSConfig()).GetBucketTagging(r.ctx(), &s3.GetBucketTaggingInput{Bucket: &d.Bucket})
	require.NoError(r.t, err)
	require.ElementsMatch(r.t, others, bucket.TagSet)
	for _, ca := range []spec.Authority{spec.PeerCA, spec.ClientCA} {
		secret, err := secretsmanager.NewFromConfig(r.AWSConfig()).DescribeSecret(r.ctx(), &secretsmanager.DescribeSecretInput{SecretId: new(ca.SecretName(d.Name, cluster))})
		require.NoError(r.t, err)
		require.Equal(r.t, want.KeyARN, aws.ToString(secret.KmsKeyId))
		require.Len(r.t, secret.Tags, len(want.Tags))
		for _, tag := range secret.Tags {
			require.Equal(r.t, want.Tags[*tag.Key], *tag.Value)
		}
	}
}

func TestTheKeyOfALiveDeploymentChangesAndNothingIsLost(t *testing.T) {
	text := strings.Replace(standard.text, "size: 3", "size: 1", 1)
	keyed := newFileConfig("keyed", text+"tags: {team: etcd}\naccount: {kmsKeyArn: '"+firstKey+"'}\n")
	plain, rekeyed := newFileConfig("unkeyed", text), keyed.edited(firstKey, secondKey)
	r, member := newSingle(t, plain)
	r.put(member.Address, "/kept/a", "from before any key")
	backups := []listedBackup{r.createBackup()}
	foreign := s3types.Tag{Key: new("audit"), Value: new("passed")}
	_, err := s3Client(r.AWSConfig()).PutBucketTagging(r.ctx(), &s3.PutBucketTaggingInput{
		Bucket: new(r.Outputs()["Bucket"]), Tagging: &s3types.Tagging{TagSet: []s3types.Tag{foreign}},
	})
	require.NoError(t, err)

	t.Log("a first key reaches the bucket and the secrets, and the member is replaced by one whose disk has it")
	require.NoError(t, r.deploy(keyed))
	member = r.settle(1, member.ID).Instances[0]
	protection := spec.Protection{KeyARN: firstKey, Tags: map[string]string{"team": "etcd"}}
	r.requireProtection(protection, foreign)
	backups = append(backups, r.createBackup())

	t.Log("a key that does not work is refused before anything is written under it")
	require.NoError(t, r.Provide(r.lockedDown(firstKey, secondKey)))
	r.enableKey(secondKey, false)
	require.ErrorContains(t, r.deploy(rekeyed), "cannot be used, so the bucket keeps its key")
	r.requireProtection(protection, foreign)

	t.Log("once it works it takes over, and then it is dropped")
	r.enableKey(secondKey, true)
	require.NoError(t, r.deploy(rekeyed))
	protection.KeyARN = secondKey
	r.requireProtection(protection, foreign)
	backups = append(backups, r.createBackup())
	require.NoError(t, r.deploy(plain))
	r.requireProtection(spec.Protection{}, foreign)
	settled := r.settle(1, member.ID)
	r.requireContents(settled, "/kept/", map[string]string{"/kept/a": "from before any key"})

	t.Log("the roles still read what each key encrypted, for as long as it is enabled")
	for i, key := range []string{"", firstKey, secondKey} {
		require.Equal(t, key, r.keyOfObject(backups[i].Key))
		r.quorate(0, "snapshot", "drill", backups[i].ID)
	}
	r.requireNoDenials()
	r.enableKey(firstKey, false)
	_, err = r.object(r.AWSConfig(), backups[1].Key)
	require.ErrorContains(t, err, "KMS.DisabledException")
}
