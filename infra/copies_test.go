package infra

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopiesComeBeforeEveryInstanceAndNeedNoNetwork(t *testing.T) {
	tpl := synth(t, "testdata/copies.yaml")
	require.Nil(t, properties[struct{ VpcConfig *struct{} }](t, tpl, "Copy").VpcConfig)
	require.Contains(t, tpl.resources["Copy"].DependsOn, "Setup")
	require.Contains(t, tpl.resources["Lifecycle"].DependsOn, "Copies")
	require.Contains(t, tpl.resources["CopyScheduleRule"].DependsOn, "Copies")
	require.NotContains(t, synth(t, newVPC).resources, "Copy")
}
