package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
)

// It also fails for a key without a description, for which nothing is generated.
func TestTheSchemaAndTheReferenceAreCurrent(t *testing.T) {
	t.Chdir("../..")
	files, err := generate()
	require.NoError(t, err)
	for path, want := range files {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Empty(t, cmp.Diff(want, string(got)), "%s is stale: run go generate ./shared/config", path)
	}
}

func TestOnlyAFieldsFirstParagraphIsPublished(t *testing.T) {
	require.Equal(t, "How long a record lives.", published("TTL", "TTL is how long\na record lives.\n\nIt is never zero."))
	require.Equal(t, "etcd's quota.", published("Quota", "Quota is etcd's quota."))
}
