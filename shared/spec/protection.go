package spec

import (
	"maps"
	"slices"
)

// KeyCheckKey is the object with which a KMS key is tried, before it becomes the bucket's default.
const KeyCheckKey = "key-check"

// Protection is what an account asks of the bucket and the secrets, which are no resources of the stack.
type Protection struct {
	// KeyARN is a KMS key. Without one, each service uses its own.
	KeyARN string            `json:"KeyArn,omitempty"`
	Tags   map[string]string `json:"Tags,omitempty"`
}

// Dropped returns the keys of the tags that was has and p lacks, sorted.
func (p Protection) Dropped(was Protection) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(was.Tags)), func(key string) bool {
		_, kept := p.Tags[key]
		return kept
	})
}
