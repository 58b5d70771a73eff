package infra

import "github.com/quorate/quorate/shared/config"

// openToGuests connects a cluster with the members that Quorate does not run. Those may listen on any ports.
func (b *builder) openToGuests(c *cluster) {
	const description = "etcd members outside the deployment"
	members := c.pool.securityGroup
	b.admit(members, c.Guests, tcp(c.Ports.Peer), description)
	b.admit(members, c.Guests, tcp(c.Ports.Client), description)

	anyPort := traffic{config.TCP, config.PortRange{From: 1, To: 65535}}
	for _, from := range []*securityGroup{members, b.firewall.functions} {
		for _, cidr := range c.Guests.CIDRs {
			from.egress = with(from.egress, inlineRule{traffic: anyPort, cidr: cidr, description: description})
		}
		for _, id := range c.Guests.SecurityGroupIDs {
			from.egress = with(from.egress, inlineRule{traffic: anyPort, groupID: id, description: description})
		}
	}
}
