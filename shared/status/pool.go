package status

import (
	"slices"
	"time"
)

// Pool is the state of one pool and of its roll. The refresh function answers Look with these.
type Pool struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Group holds {slot} if the pool has a group for each slot. Then Zones says where the config puts each.
	Group string   `json:"group"`
	Zones []string `json:"zones,omitempty"`
	// Clusters names the etcd clusters that the pool hosts.
	Clusters []string `json:"clusters,omitempty"`
	Drained  bool     `json:"drained,omitempty"`

	// Healthy means that there are no Problems, and that all its clusters are healthy.
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems,omitempty"`
	// Ready counts the instances in service that pass their health checks, and Outdated those that a roll would replace.
	Desired  int `json:"desired"`
	Ready    int `json:"ready"`
	Outdated int `json:"outdated"`

	// Fingerprint sums up what the latest deploy has instances made from, and MadeFrom lists that by config key.
	Fingerprint string            `json:"fingerprint"`
	MadeFrom    map[string]string `json:"madeFrom,omitempty"`
	Roll        RollState         `json:"roll"`
	Waiting     []Wait            `json:"waiting,omitempty"`
	// Failure is why the roll was stopped.
	Failure string `json:"failure,omitempty"`
	// Refresh is the instance refresh that is active in the pool, whoever started it.
	Refresh *Refresh `json:"refresh,omitempty"`
	Outlook
}

// Refresh is an active instance refresh, in Auto Scaling's words.
type Refresh struct {
	ID      string    `json:"id"`
	Group   string    `json:"group"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Percent int       `json:"percent"`
	Since   time.Time `json:"since,omitzero"`
	// Own is whether Quorate started it. Only then is Progressed known: when it last replaced an instance, or else began.
	Own        bool      `json:"own"`
	Progressed time.Time `json:"progressed,omitzero"`
}

// RollState is how far a pool is from its fingerprint.
type RollState string

// The states of a roll.
const (
	Current RollState = "current"
	Waiting RollState = "waiting"
	Rolling RollState = "rolling"
	Stopped RollState = "stopped"
	Off     RollState = "off"
	// Outdated means that instances differ although the roll has ended.
	Outdated RollState = "outdated"
	Unknown  RollState = "unknown"
)

// AddPools completes a report of the clusters.
func (r *Report) AddPools(pools []Pool) {
	for _, pool := range pools {
		sick := func(c Cluster) bool { return !c.Healthy && slices.Contains(pool.Clusters, c.Name) }
		pool.Healthy = pool.Healthy && !slices.ContainsFunc(r.Clusters, sick)
		r.Pools = append(r.Pools, pool)
		r.Healthy = r.Healthy && pool.Healthy
	}
}
