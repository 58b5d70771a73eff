package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/config"
)

const movingIn = `apiVersion: quorate/v1
name: demo
dns: {zone: demo.internal}
pools:
  etcd:
    size: 3
    instanceType: m7i.large
    etcd:
      main:
        moveIn: {endpoints: ["https://Old.example.com:2379/", "https://10.0.1.5:4001"]}
        guests: {cidrs: [10.0.1.0/24]}
        ca:
          clientSecretArn: arn:aws:secretsmanager:eu-west-1:123456789012:secret:ca-AbCdEf
          peerSecretArn: arn:aws:secretsmanager:eu-west-1:123456789012:secret:ca-AbCdEf
`

func TestMoveInTakesEndpointsAndOneCAForBoth(t *testing.T) {
	cfg, err := config.Parse("quorate.yaml", []byte(movingIn))
	require.NoError(t, err)
	require.Equal(t, []string{"old.example.com:2379", "10.0.1.5:4001"}, cfg.Pools["etcd"].Etcd["main"].MoveInEndpoints())
}

func TestMoveInIsRefusedWithoutWhatItNeeds(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"https://10.0.1.5:4001", "http://10.0.1.5:4001", "endpoints[1]"},
		{"https://10.0.1.5:4001", "https://10.0.1.5", "with a port"},
		{"https://10.0.1.5:4001", "https://root:secret@10.0.1.5:4001", "with a port"},
		{"https://10.0.1.5:4001", "https://10.0.1.5:4001,https://10.0.1.6:4001", "with a port"},
		{"guests: {cidrs: [10.0.1.0/24]}", "", "guests: is required with moveIn"},
		{"cidrs: [10.0.1.0/24]", "pools: [etcd]", "outside the deployment"},
		{"pools:\n", "restoreFrom: {bucket: copies, region: eu-central-1}\npools:\n", "cannot be set with restoreFrom"},
		{"peerSecretArn:", "# peerSecretArn:", "peerSecretArn: is required with moveIn"},
	} {
		_, err := config.Parse("quorate.yaml", []byte(strings.Replace(movingIn, c.old, c.new, 1)))
		require.ErrorContains(t, err, c.want)
	}
}
