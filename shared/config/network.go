package config

// NewVPCZones is how many zones a new VPC spans: the fewest in which a cluster keeps its quorum through the loss of one.
const NewVPCZones = 3

// Network is either a new VPC (CIDR) or an existing one (VPCID and SubnetIDs).
type Network struct {
	// CIDR is the range of a new VPC, `/16` to `/24`.
	CIDR string `key:"cidr" otherwise:"10.0.0.0/16, without vpcId"`
	// VPCID is an existing VPC, in place of `cidr`.
	VPCID string `key:"vpcId"`
	// SubnetIDs are up to 16 of its private subnets. The functions run in them, and so do pools that name no others.
	SubnetIDs []string `key:"subnetIds"`
	// PublicSubnetIDs are its public subnets, for public pools and load balancers.
	PublicSubnetIDs []string `key:"publicSubnetIds"`
	// Endpoints makes the stack add [VPC endpoints](locked-down.md#a-vpc-without-nat) to an existing VPC that has no NAT.
	Endpoints *Endpoints `key:"endpoints" otherwise:"none are made"`
}

// Sources says where traffic may come from, in up to 50 entries.
type Sources struct {
	// CIDRs are IPv4 ranges. Under `scrapers`, and under the `clients` of etcd or its load balancer, none may be wider than
	// `/8`.
	CIDRs []string `key:"cidrs"`
	// SecurityGroupIDs are existing security groups.
	SecurityGroupIDs []string `key:"securityGroupIds"`
	// Pools are pools of this deployment.
	Pools []string `key:"pools"`
}

// Len is the number of sources.
func (s Sources) Len() int { return len(s.CIDRs) + len(s.SecurityGroupIDs) + len(s.Pools) }

// Clients says who may connect to etcd or to a load balancer, besides the pools
// that need to. If it is empty, all of a new VPC may, and none of an existing one.
type Clients = Sources

// SecurityGroup is a set of rules, which becomes a security group that allows nothing out.
type SecurityGroup struct {
	// Ingress is the group's rules, with up to 50 sources in all.
	Ingress []Rule `key:"ingress,required"`
}

// Rule admits traffic.
type Rule struct {
	// Description is a note on the rule, of up to 255 ASCII characters.
	Description string `key:"description"`
	// Protocol is `tcp`, `udp`, `icmp`, `all`, or an IP protocol's number.
	Protocol Protocol `key:"protocol" default:"tcp"`
	// Ports is a port, or a range such as `30000-32767`. Required with `tcp` and `udp`, and refused with the others.
	Ports PortRange `key:"ports"`
	// From says whom the rule admits.
	From Sources `key:"from,required"`
}

// Protocol is one of the constants, or an IP protocol's number, such as "4" for IP in IP.
type Protocol string

// The protocols that have names.
const (
	TCP          Protocol = "tcp"
	UDP          Protocol = "udp"
	ICMP         Protocol = "icmp"
	AllProtocols Protocol = "all"
)

// Egress says where a pool's instances may connect to.
type Egress string

// The kinds of egress.
const (
	// RestrictedEgress allows HTTPS to anywhere, and what the pool needs within the deployment.
	RestrictedEgress Egress = "restricted"
	OpenEgress       Egress = "open"
)

// LoadBalancer is a Network load balancer in front of a cluster or of a control plane's API servers.
type LoadBalancer struct {
	// Name is its name in Elastic Load Balancing: up to 32 letters, digits and inner hyphens.
	Name string `key:"name" otherwise:"CloudFormation's choice"`
	// DNSName is one label, or a full name in `dns.zone`. etcd's certificates cover it.
	//
	// Once loaded it is a full name, and never empty.
	DNSName string `key:"dnsName" otherwise:"<name>-api; for etcd, lb. before the cluster's name"`
	// Public puts it in the public subnets, facing the internet. In an existing VPC, `clients.cidrs` must then hold your NAT
	// gateways' addresses.
	Public bool `key:"public"`
	// Port is the port of the listener and of the targets. For etcd it must be the client port.
	Port int `key:"port" otherwise:"6443; for etcd, the client port" min:"1" max:"65535"`
	// Clients says who may connect, besides the pools that need to.
	Clients Clients `key:"clients" otherwise:"all of a new VPC"`
}
