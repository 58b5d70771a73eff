package config

import (
	"net/url"
	"strconv"
	"strings"
)

// MoveIn names a running cluster that Quorate joins, in place of founding one.
type MoveIn struct {
	// Endpoints are client URLs of its members, such as `https://10.0.1.5:2379`. One is enough. See [Moving in and out](moving.md).
	Endpoints []string `key:"endpoints,required"`
}

// MoveInEndpoints returns each endpoint of MoveIn as host:port.
func (c Cluster) MoveInEndpoints() (endpoints []string) {
	if c.MoveIn == nil {
		return nil
	}
	for _, endpoint := range c.MoveIn.Endpoints {
		endpoints = append(endpoints, hostPort(endpoint))
	}
	return endpoints
}

// hostPort returns "" unless text is an https URL with a host, a port and nothing else.
func hostPort(text string) string {
	u, err := url.Parse(text)
	if err != nil || !strings.EqualFold(strings.TrimSuffix(text, "/"), "https://"+u.Host) || u.Hostname() == "" {
		return ""
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
		return ""
	}
	return strings.ToLower(u.Host)
}

func (c *checker) move(f field, cluster Cluster) {
	c.sources(f.key("guests"), cluster.Guests, narrowestClients)
	c.absent(f.key("guests"), "is for members outside the deployment: list cidrs or securityGroupIds", "pools")
	if cluster.MoveIn == nil {
		return
	}
	c.require(c.cfg.RestoreFrom == nil, f.key("moveIn"), "cannot be set with restoreFrom: a cluster starts from one or the other")
	const most = 9
	endpoints := f.key("moveIn.endpoints")
	c.require(len(cluster.MoveIn.Endpoints) > 0 && len(cluster.MoveIn.Endpoints) <= most, endpoints, "must list 1 to %d client URLs", most)
	for i, endpoint := range cluster.MoveIn.Endpoints {
		c.require(hostPort(endpoint) != "", endpoints.index(i), "must be an https URL with a port, such as https://10.0.1.5:2379")
	}
	const needed = "is required with moveIn: the new members must have certificates from the old cluster's CA"
	c.require(cluster.CA.ClientSecretARN != "", f.key("ca.clientSecretArn"), needed)
	c.require(cluster.CA.PeerSecretARN != "", f.key("ca.peerSecretArn"), needed)
	c.require(cluster.Guests.Len() > 0, f.key("guests"), "is required with moveIn: list the cidrs or securityGroupIds of the old members")
}
