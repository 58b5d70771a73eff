package status

// Retire has Quorate remove the guests in Command.Guests, one at a time.
const Retire Verb = "retire"

// Guest is a member that Quorate did not add.
type Guest struct {
	// MemberID is in hex.
	MemberID string `json:"memberId"`
	Name     string `json:"name,omitempty"`
	PeerURL  string `json:"peerUrl"`
	// Role is NoRole while there is no quorum to vouch for the member list.
	Role    Role   `json:"role"`
	Serving bool   `json:"serving"`
	Version string `json:"version,omitempty"`
	// Retiring is whether an operator has ordered its removal.
	Retiring bool `json:"retiring,omitempty"`
}
