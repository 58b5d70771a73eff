package plan

import (
	"slices"
	"time"
)

// Reason names why a plan waits or refuses. The names appear in the CLI's JSON.
type Reason string

// The reasons to wait.
const (
	// Unknown is a look-up that failed.
	Unknown      Reason = "unknown"
	NoInstance   Reason = "no-instance"
	Booting      Reason = "booting"
	Starting     Reason = "starting"
	Queued       Reason = "queued"
	CatchingUp   Reason = "catching-up"
	VoterDown    Reason = "voter-down"
	StillNeeded  Reason = "still-needed"
	BackingUp    Reason = "backing-up"
	Propagating  Reason = "dns-propagating"
	CachedRecord Reason = "dns-ttl"
	Draining     Reason = "draining"
	Attaching    Reason = "attaching"
	OtherCluster Reason = "other-cluster"
	Stopping     Reason = "stopping"
	Settling     Reason = "settling"
	NoQuorum     Reason = "no-quorum"
	Sealing      Reason = "sealing"
	Sealed       Reason = "sealed"
)

// The reasons to refuse, which last until an operator acts.
const (
	WasEstablished Reason = "was-established"
	StrangeData    Reason = "strange-data"
	ManualRecovery Reason = "manual-recovery"
	NotFenced      Reason = "not-fenced"
	NoSurvivor     Reason = "no-survivor"
	NoSeed         Reason = "no-seed"
	BadVolume      Reason = "bad-volume"
	SaveFailed     Reason = "save-failed"
	NameTaken      Reason = "name-taken"
	Unrenewed      Reason = "certificates-not-renewed"
	CannotMoveIn   Reason = "cannot-move-in"
	OverQuota      Reason = "over-quota"
	Paused         Reason = "paused"
)

// needsOperator is whether the reason is one to refuse.
func (r Reason) needsOperator() bool {
	return slices.Contains([]Reason{
		WasEstablished, StrangeData, ManualRecovery, NotFenced, NoSurvivor, BadVolume, SaveFailed, NameTaken, Unrenewed, OverQuota, Paused, CannotMoveIn,
	}, r)
}

// The planner's own timings. Those that users may set are in spec.Cluster.
const (
	// attentionSpan is how long a function stays awake for something that should take seconds.
	attentionSpan = 30 * time.Second
	// hiccup is the longest silence that an election or a restart explains.
	hiccup = 4 * time.Second

	// detachedAfter and missingAfter outlast the lag of Auto Scaling's and EC2's listings.
	detachedAfter = time.Minute
	missingAfter  = 5 * time.Minute
	// forgetAfter keeps an ended instance long enough to recognise a learner that was added for it late.
	forgetAfter = 15 * time.Minute

	// callTime is allowed for a call to etcd, and lateEffect for etcd to give up on one whose caller has.
	callTime   = 5 * time.Second
	lateEffect = 7 * time.Second
	// stopPatience is how long an agent has to stop its member before that is removed as it runs.
	stopPatience = 10 * time.Second

	// propagation is how long a record change is taken to last if Route 53 cannot be asked.
	propagation = 2 * time.Minute
	// recordPatience is how long a serving voter's launch waits for its records.
	recordPatience = 20 * time.Second

	// heartbeatEvery lets several heartbeats in a row be missed within spec.HookTimeout.
	heartbeatEvery = 45 * time.Second
)

// copyTime is a generous estimate of the time it takes to copy a database.
func copyTime(sizeBytes int64) time.Duration {
	const bytesPerSecond = 20 << 20
	return 15*time.Second + time.Duration(sizeBytes/bytesPerSecond)*time.Second
}
