package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/shared/config"
	"github.com/quorate/quorate/shared/status"
)

func (c *cli) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the members and the pools, and what is wrong or awaited",
		Long:  "Show the members and the pools, and what is wrong or awaited.\n\nExit status: 0 healthy, 1 could not check, 2 unhealthy.",
		Args:  cobra.NoArgs,
	}
	output := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.status(cmd.Context(), *output) }
	return cmd
}

func (c *cli) status(ctx context.Context, output format) error {
	cfg, err := config.Load(c.file)
	if err != nil {
		return err
	}
	deployment, err := c.connect(ctx, cfg.Name)
	if err != nil {
		return err
	}
	report, err := c.check(ctx, deployment, cfg)
	if err != nil {
		return fmt.Errorf("could not check: %w", err)
	}
	if output == asJSON {
		err = c.printJSON(report)
	} else {
		err = c.printReport(report)
	}
	if err == nil && !report.Healthy {
		return errFindings
	}
	return err
}

// check reports on etcd whether or not it can on the pools, which a monitor of etcd may not be allowed to.
func (c *cli) check(ctx context.Context, deployment cloud, cfg *config.Config) (report status.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	report = status.Report{Deployment: cfg.Name, Observed: time.Now().UTC(), Healthy: true, Clusters: []status.Cluster{}}
	hasEtcd := len(cfg.ClusterNames()) > 0
	if hasEtcd {
		if report, err = deployment.Lifecycle(ctx, status.Command{Verb: status.Look}); err != nil {
			return report, err
		}
	}
	pools, err := deployment.Pools(ctx)
	if err == nil && len(pools) == 0 && !hasEtcd {
		err = errors.New("the first deploy has not reached the pools yet")
	}
	switch {
	case err == nil:
		report.AddPools(pools)
	case !hasEtcd:
		return report, err
	default:
		c.notef("The pools could not be checked, so the verdict is on etcd alone: %v", err)
	}
	return report, nil
}

func (c *cli) printReport(report status.Report) error {
	for i, cluster := range report.Clusters {
		if i > 0 {
			c.printf("")
		}
		c.printf("%s/%s: %s\n", report.Deployment, cluster.Name, summary(cluster))
		if err := c.printInstances(cluster.Instances); err != nil {
			return err
		}
		if len(cluster.Guests) > 0 {
			c.printf("")
			if err := c.printGuests(cluster.Guests); err != nil {
				return err
			}
		}
		if notes := notes(cluster); len(notes) > 0 {
			c.printf("\n%s", strings.Join(notes, "\n"))
		}
	}
	if len(report.Pools) == 0 {
		return nil
	}
	if len(report.Clusters) > 0 {
		c.printf("")
	}
	return c.printPools(report.Pools)
}

func (c *cli) printPools(pools []status.Pool) error {
	rows := [][]string{{"POOL", "ROLE", "GROUP", "HEALTHY", "DESIRED", "READY", "OUTDATED", "ROLL"}}
	var notes []string
	for _, p := range pools {
		rows = append(rows, []string{
			p.Name, p.Role, p.Group, yesOrNo(p.Healthy), strconv.Itoa(p.Desired), strconv.Itoa(p.Ready), strconv.Itoa(p.Outdated), string(p.Roll),
		})
		for _, problem := range p.Problems {
			notes = append(notes, "Problem: "+problem)
		}
		for _, wait := range p.Waiting {
			wait.Instance = p.Name
			notes = append(notes, describeWait(wait))
		}
		if p.Failure != "" {
			notes = append(notes, fmt.Sprintf("The roll of %s was stopped: %s", p.Group, p.Failure))
		}
	}
	err := c.printTable(rows)
	if len(notes) > 0 {
		c.printf("\n%s", strings.Join(notes, "\n"))
	}
	return err
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func summary(cluster status.Cluster) string {
	verdict := "unhealthy"
	switch {
	case cluster.Healthy:
		verdict = "healthy"
	case cluster.Rebuilding:
		verdict += " (sealed or being restored)"
	case !cluster.Established:
		verdict += " (not founded yet)"
	case !cluster.Quorum:
		verdict += " (no quorum)"
	}
	serving := 0
	for _, instance := range cluster.Instances {
		if instance.Serving {
			serving++
		}
	}
	line := fmt.Sprintf("%s, %d serving, size %d", verdict, serving, cluster.Size)
	if cluster.ID != "" {
		line += ", cluster id " + cluster.ID
	}
	return line
}

func (c *cli) printInstances(instances []status.Instance) error {
	rows := [][]string{{"INSTANCE", "ZONE", "ADDRESS", "LIFECYCLE", "STATE", "ROLE", "SERVING", "VERSION", "REVISION", "SIZE", "SLOTS"}}
	for _, i := range instances {
		var revision, bytes string
		if i.Revision > 0 {
			revision, bytes = strconv.FormatInt(i.Revision, 10), size(i.SizeBytes)
		}
		var slots []string
		for _, slot := range i.Slots {
			slots = append(slots, strconv.Itoa(slot))
		}
		rows = append(rows, []string{
			i.ID, i.Zone, i.Address, i.Lifecycle, i.State, string(i.Role), yesOrNo(i.Serving), i.Version, revision, bytes, strings.Join(slots, ","),
		})
	}
	if slices.ContainsFunc(instances, func(i status.Instance) bool { return i.Volume != "" }) {
		rows[0] = append(rows[0], "VOLUME")
		for n, i := range instances {
			rows[n+1] = append(rows[n+1], i.Volume)
		}
	}
	return c.printTable(rows)
}

func notes(cluster status.Cluster) []string {
	var lines []string
	for _, problem := range cluster.Problems {
		lines = append(lines, "Problem: "+problem)
	}
	for _, wait := range cluster.Waiting {
		lines = append(lines, describeWait(wait))
	}
	if launch := cluster.LastFailedLaunch; launch != nil {
		lines = append(lines, fmt.Sprintf("Last failed launch: %s at %s: %s", launch.Instance, when(launch.At), launch.Reason))
	}
	if restore := cluster.LastRestore; restore != nil {
		lines = append(lines, fmt.Sprintf("Last restore: %s: %s", when(restore.At), restore.Message))
	}
	return lines
}

func describeWait(wait status.Wait) string {
	return fmt.Sprintf("Waiting (%s): %s", strings.TrimSpace(wait.Reason+" "+wait.Instance), wait.Message)
}
