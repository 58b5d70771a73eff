package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/shared/config"
)

func (c *cli) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema, for an editor",
		Long: "Print the config's JSON Schema, for an editor. Save it beside the config, and start that with:\n\n" +
			"  # yaml-language-server: $schema=quorate.schema.json",
		Example: "quorate schema > quorate.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(c.out, config.Schema)
			return err
		},
	}
}
