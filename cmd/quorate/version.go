package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the Makefile, with the linker's -X.
var version string

// build is the output of quorate version -o json.
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildInfo() build {
	// go install records the module's version, and stamps nothing.
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = cmp.Or(info.Main.Version, module)
	}
	return build{Version: cmp.Or(version, module), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (c *cli) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show this program's version", Example: "quorate version -o json", Args: cobra.NoArgs}
	output := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		b := buildInfo()
		if *output == asJSON {
			return c.printJSON(b)
		}
		c.printf("quorate %s (%s, %s)", b.Version, b.Go, b.Platform)
		return nil
	}
	return cmd
}
