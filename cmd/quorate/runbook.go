package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/docs"
)

func (c *cli) runbookCommand() *cobra.Command {
	sections := docs.Runbook()
	var anchors []string
	for _, section := range sections {
		anchors = append(anchors, section.Anchor)
	}
	return &cobra.Command{
		Use:       "runbook [SECTION]",
		Short:     "Show what to do about an alarm",
		Long:      "Show the section of the runbook that an alarm names, or list the sections. It needs no config and no AWS.",
		Example:   "quorate runbook no-quorum",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: anchors,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				c.printf("%s", strings.Join(anchors, "\n"))
				return nil
			}
			i := slices.Index(anchors, args[0])
			if i < 0 {
				return fmt.Errorf("the runbook has no section %q\nit has %s", args[0], strings.Join(anchors, ", "))
			}
			c.printf("%s", sections[i].Text)
			return nil
		},
	}
}
