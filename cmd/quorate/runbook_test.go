package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunbookPrintsOneSectionWithoutAConfigOrAWS(t *testing.T) {
	f := newFixture(t)
	f.connect, f.config = nil, "missing.yaml"
	out, _ := f.run(0, "runbook", "no-quorum")
	require.True(t, strings.HasPrefix(out, "## No quorum\n"), out)
	require.NotContains(t, out, "\n## ")

	out, _ = f.run(0, "runbook")
	require.Contains(t, out, "\nno-quorum\n")
	_, log := f.run(1, "runbook", "quorum")
	require.Contains(t, log, "no-quorum")
}
