package infra

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"

	"github.com/quorate/quorate/shared/config"
)

const (
	zones    = config.NewVPCZones
	anywhere = "0.0.0.0/0"
)

// network is where instances, load balancers and the functions that speak to them run.
type network struct {
	vpcID *string
	// private and public hold subnet ids.
	private, public []string
	// natAddresses are where the private subnets of a new VPC reach the internet from.
	natAddresses []string
	// internet is a new VPC's route to the internet.
	internet awsec2.CfnRoute
}

func (b *builder) addNetwork() {
	existing := b.cfg.Network
	if existing.VPCID == "" {
		b.addVPC(netip.MustParsePrefix(existing.CIDR))
		return
	}
	b.net = network{vpcID: &existing.VPCID, private: existing.SubnetIDs, public: existing.PublicSubnetIDs}
	if len(existing.SubnetIDs) < zones && b.hasPool(func(p *pool) bool { return hostsEtcd(p) && len(p.SubnetIDs) == 0 }) {
		b.warn("zones", "network.subnetIds spans fewer than three zones, so the loss of one zone can cost etcd its quorum")
	}
}

// candidates returns the subnets among which a pool's zones pick.
func (n network) candidates(p *pool) []string {
	switch {
	case len(p.SubnetIDs) > 0:
		return p.SubnetIDs
	case p.Public:
		return n.public
	}
	return n.private
}

// subnets returns the subnets of a pool's group or, if it is slotted, the one of each slot.
func (n network) subnets(p *pool) []string {
	ids := make([]string, len(p.Zones))
	for i, zone := range p.Zones {
		ids[i] = n.candidates(p)[zone-1]
	}
	return ids
}

// addVPC gives each zone a quarter of the range as its private subnet. The
// last quarter holds the public subnets, for the NAT gateways and what the config makes public.
func (b *builder) addVPC(cidr netip.Prefix) {
	b.net.vpcID = awsec2.NewCfnVPC(b.scope, str("Vpc"), &awsec2.CfnVPCProps{
		CidrBlock: str(cidr.String()),
		// A private hosted zone needs both.
		EnableDnsSupport:   yes,
		EnableDnsHostnames: yes,
	}).Ref()
	publicRoutes, internet := b.addInternetGateway()
	b.net.internet = internet

	var privateRoutes []any
	for zone := range zones {
		n := strconv.Itoa(zone + 1)
		public := b.addSubnet("PublicSubnet"+n, zone, quarter(quarter(cidr, zones), zone), publicRoutes)
		address := awsec2.NewCfnEIP(b.scope, str("NatAddress"+n), &awsec2.CfnEIPProps{Domain: str("vpc")})
		nat := awsec2.NewCfnNatGateway(b.scope, str("Nat"+n), &awsec2.CfnNatGatewayProps{SubnetId: public, AllocationId: address.AttrAllocationId()})
		nat.Node().AddDependency(internet)

		routes := b.addRouteTable("PrivateRoutes" + n)
		awsec2.NewCfnRoute(b.scope, str("NatRoute"+n), &awsec2.CfnRouteProps{
			RouteTableId: routes, DestinationCidrBlock: str(anywhere), NatGatewayId: nat.Ref(),
		})
		privateRoutes = append(privateRoutes, routes)
		b.net.private = append(b.net.private, *b.addSubnet("PrivateSubnet"+n, zone, quarter(cidr, zone), routes))
		b.net.public, b.net.natAddresses = append(b.net.public, *public), append(b.net.natAddresses, *address.Ref())
	}

	// Snapshots are large, and a NAT gateway charges by the byte.
	awsec2.NewCfnVPCEndpoint(b.scope, str("S3Endpoint"), &awsec2.CfnVPCEndpointProps{
		VpcId:           b.net.vpcID,
		VpcEndpointType: str("Gateway"),
		ServiceName:     str("com.amazonaws." + *awscdk.Aws_REGION() + ".s3"),
		RouteTableIds:   &privateRoutes,
	})
}

// addInternetGateway returns the public subnets' route table and its route to the internet.
func (b *builder) addInternetGateway() (*string, awsec2.CfnRoute) {
	gateway := awsec2.NewCfnInternetGateway(b.scope, str("InternetGateway"), nil).Ref()
	attachment := awsec2.NewCfnVPCGatewayAttachment(b.scope, str("InternetAttachment"), &awsec2.CfnVPCGatewayAttachmentProps{
		VpcId: b.net.vpcID, InternetGatewayId: gateway,
	})
	routes := b.addRouteTable("PublicRoutes")
	route := awsec2.NewCfnRoute(b.scope, str("InternetRoute"), &awsec2.CfnRouteProps{
		RouteTableId: routes, DestinationCidrBlock: str(anywhere), GatewayId: gateway,
	})
	route.Node().AddDependency(attachment)
	return routes, route
}

func (b *builder) addRouteTable(id string) *string {
	return awsec2.NewCfnRouteTable(b.scope, &id, &awsec2.CfnRouteTableProps{VpcId: b.net.vpcID}).Ref()
}

func (b *builder) addSubnet(id string, zone int, cidr netip.Prefix, routes *string) *string {
	subnet := awsec2.NewCfnSubnet(b.scope, &id, &awsec2.CfnSubnetProps{
		VpcId:     b.net.vpcID,
		CidrBlock: str(cidr.String()),
		// The CDK's own list has two zones in a stack with no region, and needs credentials in one with.
		AvailabilityZone: awscdk.Fn_Select(num(zone), awscdk.Fn_GetAzs(nil)),
	}).Ref()
	awsec2.NewCfnSubnetRouteTableAssociation(b.scope, str(id+"Routing"), &awsec2.CfnSubnetRouteTableAssociationProps{
		SubnetId: subnet, RouteTableId: routes,
	})
	return subnet
}

// quarter returns the i-th quarter of an IPv4 range.
func quarter(cidr netip.Prefix, i int) netip.Prefix {
	bits := cidr.Bits() + 2
	offset := i << (32 - bits)
	address := cidr.Addr().As4()
	for octet := range address {
		address[octet] |= byte(offset >> (24 - 8*octet))
	}
	return netip.PrefixFrom(netip.AddrFrom4(address), bits)
}

// networkName is the id of an existing VPC, or the range of a new one.
func (b *builder) networkName() string { return cmp.Or(b.cfg.Network.VPCID, b.cfg.Network.CIDR) }

func (b *builder) addZone() {
	if b.cfg.DNS.ZoneID != "" || b.cfg.DNS.Zone == "" {
		b.zoneID = &b.cfg.DNS.ZoneID
		return
	}
	// CloudFormation would move a zone to a new VPC in place, cutting clients
	// off before Setup could refuse the change. A new id makes a second, unused zone instead.
	id := fmt.Sprintf("Zone%.4X", sha256.Sum256([]byte(b.networkName())))
	if token.MatchString(b.networkName()) {
		id = "Zone" // A token's text changes from one synthesis to the next.
	}
	b.zoneID = awsroute53.NewCfnHostedZone(b.scope, &id, &awsroute53.CfnHostedZoneProps{
		Name: str(b.cfg.DNS.Zone + "."),
		Vpcs: []*awsroute53.CfnHostedZone_VPCProperty{{VpcId: b.net.vpcID, VpcRegion: awscdk.Aws_REGION()}},
	}).Ref()
}
