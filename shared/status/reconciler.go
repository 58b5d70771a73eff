package status

// Reconciler is what the lifecycle function's log says of it. The CLI adds it to a report, and it has no part in the verdict.
type Reconciler struct {
	// Silent means that it has logged no pass for five minutes, although its schedule should wake it every minute.
	Silent bool `json:"silent"`
	// Error is why that is unknown.
	Error string `json:"error,omitempty"`
}
