package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

func sandboxCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "sandbox",
		Short:              "Run a deployment locally, with no AWS account",
		Example:            "quorate sandbox up --dir .sandbox",
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return execSandbox(args) },
	}
}

// execSandbox becomes the sandbox, so that signals and the exit status need no passing on.
func execSandbox(args []string) error {
	bin, err := binDir()
	if err != nil {
		return err
	}
	path := filepath.Join(bin, "quorate-sandbox")
	err = syscall.Exec(path, append([]string{path}, args...), os.Environ())
	return fmt.Errorf("run %s: %w\nmake build puts it there; the sandbox runs on Linux only", path, err)
}

// binDir is where this program and those that it runs were built.
func binDir() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", fmt.Errorf("find this executable: %w", err)
	}
	return filepath.Dir(self), nil
}
