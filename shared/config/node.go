package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// An entry is one key of a YAML mapping.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a mapping's own keys, then those that << merges in and that it does not override.
// The YAML library's own merging drops the lines of keys, and it words an error for every pair of repeated ones,
// which for a file under the size limit can be billions.
func (r *report) entries(f field, mapping *yaml.Node) []entry {
	var all, merged []entry
	firstLine := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := resolve(mapping.Content[i]), resolve(mapping.Content[i+1])
		first, repeated := firstLine[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			r.add(key.Line, f, "", "a key must be a single word, not "+describe(key))
			continue
		case repeated:
			r.add(key.Line, f.key(key.Value), value.Value, fmt.Sprintf("repeated key: it is already set on line %d", first))
			continue
		case key.Tag == "!!merge":
			merged = r.merge(f, value)
		default:
			all = append(all, entry{key.Value, key.Line, value})
		}
		firstLine[key.Value] = key.Line
	}
	for _, e := range merged {
		if _, overridden := firstLine[e.key]; !overridden {
			firstLine[e.key] = e.line
			all = append(all, e)
		}
	}
	return all
}

// merge returns the entries that the value of a << key stands for, the weightiest first.
func (r *report) merge(f field, value *yaml.Node) []entry {
	mappings := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		mappings = value.Content
	}
	var merged []entry
	for _, m := range mappings {
		if m = resolve(m); m.Kind == yaml.MappingNode {
			merged = append(merged, r.entries(f, m)...)
		} else {
			r.add(m.Line, f.key("<<"), m.Value, "must be keys and values to merge, not "+describe(m))
		}
	}
	return merged
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// isNull reports whether a value is left out, which a key with nothing after it also does.
func isNull(n *yaml.Node) bool { return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

var kindNames = map[yaml.Kind]string{
	yaml.ScalarNode:   "a single value",
	yaml.SequenceNode: "a list",
	yaml.MappingNode:  "keys and values",
}

func describe(n *yaml.Node) string { return kindNames[n.Kind] }
