package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/quorate/quorate/shared/config"
)

const (
	sshPort       = 22
	httpsPort     = 443
	apiServerPort = 6443
	kubeletPort   = 10250
)

// firewall holds the deployment's security groups. Pools and load balancers hold their own too.
type firewall struct {
	// functions and clients are nil without etcd, and drainer without a drained pool.
	functions, clients, drainer *securityGroup
	// named are the config's sets of rules.
	named map[string]*securityGroup
	all   []*securityGroup
	links []link
}

// addSecurityGroups opens what each role needs, and what the config asks for.
func (b *builder) addSecurityGroups() {
	for _, p := range b.pools {
		b.addPoolSecurityGroups(p)
	}
	if b.hasEtcd() {
		b.openEtcd()
	}
	if b.hasPool(drained) {
		b.firewall.drainer = b.addSecurityGroup("DrainSecurityGroup", "Drain", "the function that drains nodes")
		b.firewall.drainer.letOut(tcp(httpsPort), "AWS APIs")
		b.firewall.drainer.letOut(tcp(apiServerPort), "An API server, wherever the kubeconfig says")
	}
	for _, p := range b.poolsThat(controlPlane) {
		b.openControlPlane(p)
	}
	for _, from := range b.poolsThat(bastion) {
		for _, to := range b.poolsThat(func(p *pool) bool { return !bastion(p) }) {
			b.connect(from.securityGroup, to.securityGroup, tcp(sshPort))
		}
	}
	for _, p := range b.pools {
		b.openToScrapers(p)
		b.applyRules(p.securityGroup, p.Ingress)
	}
	b.firewall.named = map[string]*securityGroup{}
	for _, name := range sortedKeys(b.cfg.SecurityGroups) {
		label := "Rules" + titleCase(name)
		b.firewall.named[name] = b.addSecurityGroup(label+"SecurityGroup", label, "the rules named "+name)
		b.withholdClusterTags(b.firewall.named[name])
		b.applyRules(b.firewall.named[name], b.cfg.SecurityGroups[name].Ingress)
	}
	for _, g := range b.firewall.all {
		g.writeRules()
	}
}

// withholdClusterTags is for a group that an instance has beside its own.
// Kubernetes' AWS cloud provider refuses an instance with two that carry its cluster's tag.
func (b *builder) withholdClusterTags(g *securityGroup) {
	for key := range b.cfg.Tags {
		if config.IsClusterTag(key) {
			awscdk.Tags_Of(g.resource).Remove(&key, nil)
		}
	}
}

func (b *builder) addPoolSecurityGroups(p *pool) {
	description := "the pool " + p.name
	if hostsEtcd(p) {
		description = "etcd members"
	}
	p.securityGroup = b.addSecurityGroup(p.id("SecurityGroup"), p.id(""), description)
	p.securityGroup.open = p.Egress == config.OpenEgress
	p.securityGroup.letOut(tcp(httpsPort), "AWS APIs")
	if base := p.Ignition.Base; base != nil {
		p.securityGroup.letOut(tcp(base.Port()), "The base of the Ignition config")
	}
	overTag(p.securityGroup.resource, forAllSlots(p.Tags))

	for _, lb := range p.balancers() {
		label := lb.idPrefix + "LoadBalancer"
		lb.securityGroup = b.addSecurityGroup(label+"SecurityGroup", label, "a load balancer")
		lb.securityGroup.oneWay = "Targets"
		// Targets see the load balancer as the source, so its own group decides who gets through.
		b.connect(lb.securityGroup, p.securityGroup, tcp(lb.Port))
		b.connect(lb.securityGroup, p.securityGroup, tcp(lb.health.port))
	}
}

func (b *builder) openEtcd() {
	f := &b.firewall
	f.functions = b.addSecurityGroup("FunctionSecurityGroup", "Functions", "functions that speak to etcd")
	f.functions.letOut(tcp(httpsPort), "AWS APIs")
	f.clients = b.addSecurityGroup("ClientSecurityGroup", "Clients", "clients of etcd")
	b.withholdClusterTags(f.clients)
	f.clients.oneWay = "etcd client port"
	for _, c := range b.clusters {
		members, port := c.pool.securityGroup, tcp(c.Ports.Client)
		b.connect(members, members, tcp(c.Ports.Peer))
		for _, from := range []*securityGroup{members, f.functions, f.clients} {
			b.connect(from, members, port)
		}
		for _, p := range b.poolsThat(func(p *pool) bool { return slices.Contains(p.Grants, c.name) }) {
			b.connect(p.securityGroup, members, port)
		}
		b.admit(members, b.orWholeVPC(c.Clients), port, "etcd clients")
		b.openToGuests(c)
		if c.balancer != nil {
			b.openLoadBalancer(c.balancer, f.clients)
		}
	}
}

// openControlPlane opens the API server to kubelets and the drain function, and kubelets to the API server.
func (b *builder) openControlPlane(p *pool) {
	var callers []*securityGroup
	for _, node := range b.poolsThat(kubernetes) {
		callers = append(callers, node.securityGroup)
		b.connect(p.securityGroup, node.securityGroup, tcp(kubeletPort))
	}
	if b.firewall.drainer != nil {
		callers = append(callers, b.firewall.drainer)
	}
	port := apiServerPort
	if p.api != nil {
		port = p.api.Port
		b.openLoadBalancer(p.api, callers...)
	}
	// The Service named kubernetes leads to the instances, past any load balancer.
	for _, from := range callers {
		b.connect(from, p.securityGroup, tcp(port))
	}
}

// openLoadBalancer admits the clients that the config names, and callers within the deployment.
func (b *builder) openLoadBalancer(lb *balancer, callers ...*securityGroup) {
	port := tcp(lb.Port)
	b.admit(lb.securityGroup, b.orWholeVPC(lb.Clients), port, "Clients")
	if !lb.Public {
		for _, from := range callers {
			b.connect(from, lb.securityGroup, port)
		}
		return
	}
	// Its addresses are public, so a call from within leaves the VPC, and comes back under no security group.
	for _, from := range callers {
		from.letOut(port, "A public load balancer")
	}
	for _, address := range b.net.natAddresses {
		b.admit(lb.securityGroup, config.Sources{CIDRs: []string{address + "/32"}}, port, "A NAT gateway of the deployment")
	}
	unknown := len(b.net.natAddresses) == 0 || b.hasPool(func(p *pool) bool { return p.Public && slices.Contains(callers, p.securityGroup) })
	if unknown && !slices.Contains(lb.Clients.CIDRs, anywhere) {
		b.warn("publicLoadBalancer", lb.DNSName+" is public: its clients.cidrs must hold the public addresses from which the deployment's own instances call it")
	}
}

// orWholeVPC applies the default for clients: all of a new VPC, which holds only what its owner adds, and none of an existing one.
func (b *builder) orWholeVPC(clients config.Clients) config.Clients {
	if clients.Len() == 0 && b.cfg.Network.CIDR != "" {
		clients.CIDRs = []string{b.cfg.Network.CIDR}
	}
	return clients
}

func (b *builder) openToScrapers(p *pool) {
	if p.Monitoring.Scrapers.Len() == 0 {
		return
	}
	ports := slices.Clone(p.Monitoring.Ports)
	for _, c := range p.clusters {
		ports = append(ports, c.Ports.Metrics)
	}
	for _, port := range ports {
		b.connect(p.securityGroup, p.securityGroup, tcp(port))
		b.admit(p.securityGroup, p.Monitoring.Scrapers, tcp(port), "Metrics")
	}
}

func (b *builder) applyRules(to *securityGroup, rules []config.Rule) {
	for _, r := range rules {
		b.admit(to, r.From, traffic{r.Protocol, r.Ports}, r.Description)
	}
}

// securityGroupIDs returns the groups of a pool's instances, its own first.
func (b *builder) securityGroupIDs(p *pool) []string {
	ids := []string{*p.securityGroup.id}
	for _, name := range p.SecurityGroups {
		if named, ok := b.firewall.named[name]; ok {
			name = *named.id
		}
		ids = append(ids, name)
	}
	return ids
}
