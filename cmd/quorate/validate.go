package main

import (
	"github.com/spf13/cobra"

	"github.com/quorate/quorate/shared/config"
)

func (c *cli) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check a config file, without AWS",
		Example: "quorate validate -f prod.yaml",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := config.Load(c.file)
			if err != nil {
				return err
			}
			for _, warning := range cfg.Warnings {
				c.notef("%s:%d: warning: %s", c.file, warning.Line, warning)
			}
			if err := cfg.CheckFiles(); err != nil {
				return err
			}
			c.printf("%s is valid", c.file)
			return nil
		},
	}
}
