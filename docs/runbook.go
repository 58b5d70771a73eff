// Package docs builds the runbook into the CLI, so that an alarm's link leads somewhere on any machine that can act on it.
package docs

import (
	_ "embed"
	"strings"
)

//go:embed runbook.md
var runbook string

// A Section is one of the runbook's, with its heading.
type Section struct {
	// Anchor is what follows the # in a link to it.
	Anchor, Text string
}

// Runbook returns the sections in their order. Their headings hold only letters and spaces.
func Runbook() (sections []Section) {
	for _, text := range strings.Split(runbook, "\n## ")[1:] {
		heading, _, _ := strings.Cut(text, "\n")
		sections = append(sections, Section{strings.ToLower(strings.ReplaceAll(heading, " ", "-")), "## " + strings.TrimSpace(text)})
	}
	return sections
}
