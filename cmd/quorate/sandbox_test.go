package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSandboxSaysThatItNeedsLinux(t *testing.T) {
	require.ErrorContains(t, execSandbox("darwin", []string{"demo"}), "the sandbox needs Linux")
}
