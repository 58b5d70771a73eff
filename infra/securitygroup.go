package infra

import (
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/quorate/quorate/shared/config"
)

// traffic is a protocol, with ports if it has them.
type traffic struct {
	protocol config.Protocol
	ports    config.PortRange
}

func tcp(port int) traffic { return traffic{config.TCP, config.PortRange{From: port, To: port}} }

// fields returns the protocol and the ports as EC2 takes them.
func (t traffic) fields() (protocol *string, from, to *float64) {
	switch t.protocol {
	case config.TCP, config.UDP:
		return str(string(t.protocol)), num(t.ports.From), num(t.ports.To)
	case config.ICMP:
		return str("icmp"), num(-1), num(-1)
	case config.AllProtocols:
		return str("-1"), nil, nil
	}
	return str(string(t.protocol)), nil, nil
}

// label is the part of an id that tells two rules between the same groups apart.
func (t traffic) label() string {
	switch {
	case t == tcp(config.ClientPort):
		return ""
	case t.ports == config.PortRange{}:
		return "Protocol" + titleCase(string(t.protocol))
	case t.ports.From == t.ports.To:
		return titleCase(string(t.protocol)) + strconv.Itoa(t.ports.From)
	}
	return titleCase(string(t.protocol)) + strconv.Itoa(t.ports.From) + "To" + strconv.Itoa(t.ports.To)
}

// An inlineRule is about a range, or a security group whose id is known.
type inlineRule struct {
	traffic
	cidr, groupID string
	description   string
}

// securityGroup gathers a group's rules. Those between two of the deployment's
// groups are resources of their own, since inline they could form a cycle.
type securityGroup struct {
	resource awsec2.CfnSecurityGroup
	id       *string
	// label names the group in the ids of rules.
	label string
	// open is whether it lets everything out.
	open bool
	// oneWay describes its egress, if no group that it leads to leads back. Then that can be inline.
	oneWay          string
	ingress, egress []inlineRule
	// imported is nil until the caller asks for Connections.
	imported awsec2.ISecurityGroup
}

// A link is a rule between two of the deployment's groups.
type link struct {
	from, to *securityGroup
	traffic
}

// addSecurityGroup adds a group without rules. Changing its description replaces it.
func (b *builder) addSecurityGroup(id, label, description string) *securityGroup {
	resource := awsec2.NewCfnSecurityGroup(b.scope, b.claim(id), &awsec2.CfnSecurityGroupProps{
		VpcId: b.net.vpcID, GroupDescription: str("Quorate: " + description),
	})
	g := &securityGroup{resource: resource, id: resource.AttrGroupId(), label: label}
	b.firewall.all = append(b.firewall.all, g)
	return g
}

func has(rules []inlineRule, rule inlineRule) bool {
	return slices.ContainsFunc(rules, func(r inlineRule) bool {
		return r.traffic == rule.traffic && r.cidr == rule.cidr && r.groupID == rule.groupID
	})
}

// with adds a rule to others, unless they have it already: EC2 refuses a repeat.
func with(rules []inlineRule, rule inlineRule) []inlineRule {
	if has(rules, rule) {
		return rules
	}
	return append(rules, rule)
}

// letOut allows traffic to any address.
func (g *securityGroup) letOut(t traffic, description string) {
	g.egress = with(g.egress, inlineRule{traffic: t, cidr: anywhere, description: description})
}

// admit lets traffic in from sources that the config names.
func (b *builder) admit(to *securityGroup, sources config.Sources, t traffic, description string) {
	for _, cidr := range sources.CIDRs {
		to.ingress = with(to.ingress, inlineRule{traffic: t, cidr: cidr, description: description})
	}
	for _, id := range sources.SecurityGroupIDs {
		to.ingress = with(to.ingress, inlineRule{traffic: t, groupID: id, description: description})
	}
	for _, p := range b.poolsThat(func(p *pool) bool { return slices.Contains(sources.Pools, p.name) }) {
		b.connect(p.securityGroup, to, t)
	}
}

// connect opens both the way out of one group and the way into another. The ids follow from
// what the rules allow and nothing else: a rule that moved to a new id would clash with itself.
func (b *builder) connect(from, to *securityGroup, t traffic) {
	l := link{from, to, t}
	if slices.Contains(b.firewall.links, l) {
		return
	}
	b.firewall.links = append(b.firewall.links, l)
	protocol, first, last := t.fields()
	awsec2.NewCfnSecurityGroupIngress(b.scope, b.claim(l.id()+"Ingress"), &awsec2.CfnSecurityGroupIngressProps{
		GroupId: to.id, SourceSecurityGroupId: from.id, IpProtocol: protocol, FromPort: first, ToPort: last,
	})
	switch {
	case from.open || has(from.egress, inlineRule{traffic: t, cidr: anywhere}):
	case from.oneWay != "":
		from.egress = with(from.egress, inlineRule{traffic: t, groupID: *to.id, description: from.oneWay})
	default:
		awsec2.NewCfnSecurityGroupEgress(b.scope, b.claim(l.id()+"Egress"), &awsec2.CfnSecurityGroupEgressProps{
			GroupId: from.id, DestinationSecurityGroupId: to.id, IpProtocol: protocol, FromPort: first, ToPort: last,
		})
	}
}

func (l link) id() string {
	switch {
	case l.from != l.to:
		return l.to.label + "From" + l.from.label + l.label()
	case l.traffic == tcp(config.PeerPort):
		return l.to.label + "FromPeers"
	}
	return l.to.label + "FromMembers" + l.label()
}

// writeRules puts the gathered rules into the group.
func (g *securityGroup) writeRules() {
	if g.open {
		g.egress = []inlineRule{{traffic: traffic{protocol: config.AllProtocols}, cidr: anywhere, description: "Everything"}}
	} else if len(g.egress) == 0 {
		// A group that is created with no egress rule gets one that allows everything.
		g.egress = []inlineRule{{traffic: tcp(9), cidr: "255.255.255.255/32", description: "Matches nothing"}}
	}
	var ingress []any
	for _, r := range g.ingress {
		rule := &awsec2.CfnSecurityGroup_IngressProperty{
			Description: optional(r.description), CidrIp: optional(r.cidr), SourceSecurityGroupId: optional(r.groupID),
		}
		rule.IpProtocol, rule.FromPort, rule.ToPort = r.fields()
		ingress = append(ingress, rule)
	}
	if len(ingress) > 0 {
		g.resource.SetSecurityGroupIngress(&ingress)
	}
	var egress []any
	for _, r := range g.egress {
		rule := &awsec2.CfnSecurityGroup_EgressProperty{
			Description: optional(r.description), CidrIp: optional(r.cidr), DestinationSecurityGroupId: optional(r.groupID),
		}
		rule.IpProtocol, rule.FromPort, rule.ToPort = r.fields()
		egress = append(egress, rule)
	}
	g.resource.SetSecurityGroupEgress(&egress)
}
