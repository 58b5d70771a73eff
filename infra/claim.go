package infra

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/quorate/quorate/shared/spec"
)

// addClaim puts a check before every resource so far, but for the few that the check itself
// needs. Otherwise CloudFormation would have changed rules and policies by the time Setup refused.
func (b *builder) addClaim(stackFunction awslambda.CfnFunction) {
	guarded := slices.DeleteFunc(b.resources(), func(r constructs.IConstruct) bool { return *r.Node().Id() == *b.deadLetters.Node().Id() })
	guard := b.addFunction(function{
		id: "Guard", name: spec.Stack, unnamed: true, description: "Refuses a deploy that would harm a live cluster",
		timeout: 2 * time.Minute, memoryMiB: 256,
		permissions: []statement{
			allow("cloudformation:DescribeStacks").on(*awscdk.Aws_STACK_ID()),
			allow("lambda:ListTags").on(b.functionARN(spec.Stack)),
			allow("autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeWarmPool").on("*"),
			allow("s3:GetObject").on(b.objects(b.keys(spec.StateKey)...)...),
		},
	})
	properties := spec.ClaimProperties{
		SetupProperties: spec.SetupProperties{Spec: toJSON(b.identity()), APIServers: b.apiServers()},
		StackFunction:   *stackFunction.LogicalId(),
		Homes:           map[string]spec.Home{},
	}
	for _, p := range b.pools {
		properties.Groups = append(properties.Groups, p.GroupName)
	}
	for _, c := range b.clusters {
		home := b.home(c.pool)
		home.Guests = strings.Join(slices.Concat(c.Guests.CIDRs, c.Guests.SecurityGroupIDs), ",")
		properties.Homes[c.name] = home
	}
	claim := b.addCustomResource("Claim", spec.ClaimResource, guard, promptAnswer, object(properties))
	claim.Node().AddDependency(b.routes...)
	for _, r := range guarded {
		r.Node().AddDependency(claim)
	}
}

// identity is the part of the spec that may not change, as the config gives it.
func (b *builder) identity() spec.Deployment {
	d := spec.Deployment{Name: b.cfg.Name, Bucket: b.bucket(), Network: b.networkName(), Zone: b.cfg.DNS.Zone, ZoneID: b.cfg.DNS.ZoneID}
	for _, c := range b.clusters {
		// A role that is generated has no id yet, but another path replaces it.
		role := cmp.Or(c.pool.IAM.RoleID, strings.TrimSuffix(b.cfg.Account.RolePath, "/"))
		cluster := spec.Cluster{Name: c.name, Group: c.pool.GroupName, RoleID: role, ClientPort: c.Ports.Client, PeerPort: c.Ports.Peer}
		if c.Volume != nil {
			cluster.Volume = &spec.Volume{Device: c.Volume.Device}
		}
		d.Clusters = append(d.Clusters, cluster)
	}
	return d
}

func (b *builder) home(p *pool) spec.Home {
	home := spec.Home{Pool: p.name}
	switch {
	case !slotted(p):
	case b.cfg.Network.VPCID != "":
		home.Slots = b.net.subnets(p)
	default:
		home.Slots = p.zoneNumbers()
	}
	return home
}

func (p *pool) zoneNumbers() []string {
	numbers := make([]string, len(p.Zones))
	for slot, zone := range p.Zones {
		numbers[slot] = strconv.Itoa(zone)
	}
	return numbers
}

// resources returns the deployment's resources so far.
func (b *builder) resources() (all []constructs.IConstruct) {
	for _, child := range *b.scope.Node().Children() {
		if *awscdk.CfnResource_IsCfnResource(child) {
			all = append(all, child)
		}
	}
	return all
}
