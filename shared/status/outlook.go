package status

import (
	"cmp"
	"time"
)

// Outlook is what Quorate is about to do with a cluster or a pool.
type Outlook struct {
	// Next is what the planner would do if it were woken now.
	Next  []Step `json:"next,omitempty"`
	Pause *Pause `json:"pause,omitempty"`
	// AfterResume is what the pause holds back.
	AfterResume []Step `json:"afterResume,omitempty"`
}

// Step is one thing that Quorate does.
type Step struct {
	Action   string `json:"action"`
	Instance string `json:"instanceId,omitempty"`
	Message  string `json:"message"`
}

// Pause is an operator's order to change no member and roll no pool.
type Pause struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	By     string    `json:"by,omitempty"`
}

// Paused returns the pause of the first cluster or pool that has one, or nil.
func (r Report) Paused() (pause *Pause) {
	for _, cluster := range r.Clusters {
		pause = cmp.Or(pause, cluster.Pause)
	}
	for _, pool := range r.Pools {
		pause = cmp.Or(pause, pool.Pause)
	}
	return pause
}
