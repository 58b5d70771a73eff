// Package status holds the commands that the lifecycle function takes by
// direct invocation, and its answer. The function does the looking, so the
// caller needs no route into the VPC.
package status

import "time"

// Request is the payload of a direct invocation. No EventBridge event has this shape.
type Request struct {
	Command *Command `json:"quorateCommand"`
}

// Verb names a command.
type Verb string

// The commands. Each is answered with a Report.
const (
	// Look changes nothing.
	Look Verb = "status"
	// Restore replaces a cluster's data with Backup or, if that is empty, rebuilds a cluster without quorum from its freshest survivor.
	Restore Verb = "restore"
	// Fence records an operator's word that Instances are gone.
	Fence Verb = "fence"
)

// Command is an operator's request. Restore and Fence name a cluster.
type Command struct {
	Verb      Verb     `json:"verb"`
	Cluster   string   `json:"cluster,omitempty"`
	Backup    string   `json:"backup,omitempty"`
	Instances []string `json:"instances,omitempty"`
	// Guests holds the names or hex ids of members that Quorate did not add, for Retire and Fence.
	Guests []string `json:"guests,omitempty"`
	// TakeOver lets Retire replace the records that others made at the cluster's names.
	TakeOver bool `json:"takeOver,omitempty"`
	// DryRun checks the command, and records nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// Report is the state of a deployment, and the output of quorate status -o json.
type Report struct {
	Deployment string    `json:"deployment"`
	Observed   time.Time `json:"observed"`
	Healthy    bool      `json:"healthy"`
	Clusters   []Cluster `json:"clusters"`
	Pools      []Pool    `json:"pools,omitempty"`
}

// Cluster is the state of one etcd cluster.
type Cluster struct {
	Name string `json:"name"`
	// ID is etcd's cluster id, in hex.
	ID    string `json:"id,omitempty"`
	Group string `json:"group"`
	// Size is the group's desired capacity.
	Size int `json:"size"`
	// Healthy means that there are no Problems: exactly Size voters, all
	// serving and in service, and names that lead to them.
	Healthy bool `json:"healthy"`
	// Established is whether a cluster has ever served.
	Established bool `json:"established"`
	Quorum      bool `json:"quorum"`
	// Rebuilding is whether the cluster is sealed, or is being recovered or restored.
	Rebuilding bool `json:"rebuilding"`
	// Version is the oldest etcd version among the serving voters, or that of the snapshot to be restored.
	Version  string   `json:"version,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// Waiting holds what Quorate is waiting for, or why it refuses to go on.
	Waiting   []Wait     `json:"waiting,omitempty"`
	Instances []Instance `json:"instances"`
	Guests    []Guest    `json:"guests,omitempty"`

	LastFailedLaunch *FailedLaunch `json:"lastFailedLaunch,omitempty"`
	LastRestore      *Restored     `json:"lastRestore,omitempty"`
}

// Wait is one named reason to wait.
type Wait struct {
	Reason   string `json:"reason"`
	Instance string `json:"instanceId,omitempty"`
	Message  string `json:"message"`
}

// Role is an instance's part in a cluster.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner"
	NoRole   Role = "none"
)

// Instance is one instance of the pool, or a member whose instance has ended.
type Instance struct {
	ID      string `json:"id"`
	Zone    string `json:"zone,omitempty"`
	Address string `json:"address,omitempty"`
	// Lifecycle is the state in the group, and State that in EC2. Either is empty if the instance is not listed there.
	Lifecycle   string `json:"lifecycle,omitempty"`
	State       string `json:"state,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`

	Role Role `json:"role"`
	// MemberID is in hex.
	MemberID  string `json:"memberId,omitempty"`
	Serving   bool   `json:"serving"`
	Version   string `json:"version,omitempty"`
	Revision  int64  `json:"revision,omitempty"`
	SizeBytes int64  `json:"sizeBytes,omitempty"`
	// Volume is the EBS volume that the instance holds for this cluster.
	Volume string `json:"volume,omitempty"`
	// Slots holds the numbers of the slot names that lead to the instance.
	Slots []int `json:"slots,omitempty"`
}

// FailedLaunch is the latest instance that never became a serving voter.
type FailedLaunch struct {
	At          time.Time `json:"at"`
	Instance    string    `json:"instanceId"`
	Fingerprint string    `json:"fingerprint"`
	Reason      string    `json:"reason"`
}

// Restored is the latest restore, with what it may have lost.
type Restored struct {
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}
