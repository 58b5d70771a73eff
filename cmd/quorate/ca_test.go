package main

import (
	"context"
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/pki"
	"github.com/quorate/quorate/shared/spec"
)

func (f *fixture) Authority(_ context.Context, cluster string, which spec.Authority) (*pki.Authority, error) {
	return pki.NewAuthority(cluster+" "+string(which), time.Now())
}

func TestCAExportWritesBothPairsForTheOwnerAlone(t *testing.T) {
	f, dir := newFixture(t), filepath.Join(t.TempDir(), "cas")
	out, log := f.run(0, "ca", "export", "--to", dir)
	require.NotContains(t, out+log, "PRIVATE KEY")
	for _, which := range []string{"client-ca", "peer-ca"} {
		key := filepath.Join(dir, which+".key")
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, which+".crt"), key)
		require.NoError(t, err)
		require.Equal(t, "main "+which, pair.Leaf.Subject.CommonName)
		info, err := os.Stat(key)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	f.refuses("must name a new directory", "ca", "export", "--to", dir)
	require.FileExists(t, filepath.Join(dir, "peer-ca.key"))
}
