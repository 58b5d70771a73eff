package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/shared/status"
)

type restoreOptions struct {
	backup, file          string
	survivor, yes, noWait bool
	timeout               time.Duration
}

func (c *cli) restoreCommand() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore (--backup ID|latest | --file PATH | --survivor)",
		Short: "Replace the cluster's data, or rebuild a cluster that has lost quorum",
		Long: "Replace the cluster's data, or rebuild a cluster that has lost quorum.\n\n" +
			"Without --yes it checks the snapshot, shows its plan and changes nothing.\n" +
			"A cluster that has quorum needs no restore to replace a member: see quorate replace.",
		Example: "quorate restore --backup latest\nquorate restore --backup latest --yes\nquorate restore --survivor --yes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.restore(cmd.Context(), o) },
	}
	c.clusterFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.backup, "backup", "", "restore the backup with this `id`, or latest")
	flags.StringVar(&o.file, "file", "", "restore the file at this `path`, made by etcdctl snapshot save")
	flags.BoolVar(&o.survivor, "survivor", false, "rebuild a cluster without quorum from its freshest member")
	flags.BoolVar(&o.yes, "yes", false, "carry out the plan")
	flags.BoolVar(&o.noWait, "no-wait", false, "return once the order is accepted")
	flags.DurationVar(&o.timeout, "timeout", time.Hour, "how long to wait for the cluster to serve again")
	cmd.MarkFlagsMutuallyExclusive("backup", "file", "survivor")
	return cmd
}

func (c *cli) restore(ctx context.Context, o restoreOptions) error {
	if o.backup == "" && o.file == "" && !o.survivor {
		return errors.New("say what to restore, with --backup ID|latest, --file PATH or --survivor")
	}
	t, err := c.target(ctx)
	if err != nil {
		return err
	}
	from, err := c.origin(ctx, t, o)
	if err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}
	before, err := from.check(ctx, t)
	if err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}
	c.printRestorePlan(before, from)
	if !o.yes {
		return errUnconfirmed
	}
	id, err := from.stage(ctx, t)
	if err != nil {
		return fmt.Errorf("%w\nthe cluster was not changed", err)
	}
	if _, err := t.order(ctx, status.Command{Verb: status.Restore, Backup: id}); err != nil {
		return fmt.Errorf("%w\nsee with quorate status whether the restore has begun", err)
	}
	c.printf("\nThe restore is ordered. It goes on without this command, and quorate status follows it.")
	if o.noWait {
		return nil
	}
	now, err := c.follow(ctx, t, "the restore", o.timeout, func(now status.Cluster) bool { return restored(before, now) })
	if err != nil {
		return err
	}
	c.printf("Restored: %s", summary(now))
	if now.LastRestore != nil {
		c.printf("%s", now.LastRestore.Message)
	}
	return nil
}

func (c *cli) printRestorePlan(cluster status.Cluster, from origin) {
	c.printf("Restore cluster %s (%s)", cluster.Name, summary(cluster))
	current := "no member answers, so its revision is unknown"
	if revision := newestRevision(cluster); revision > 0 {
		current = fmt.Sprintf("revision %d", revision)
	}
	c.printf("  Now:   %s\n  From:  %s\n", current, from)
	c.printf("  1. Every member is stopped. Clients get no answers until step 3.")
	c.printf("  2. The current data, if a member still holds it, is saved as a sealed backup.")
	c.printf("  3. One member starts from the snapshot, under a new cluster id, and the others join it.\n")
	c.printf("%s", from.loss())
	c.printf("The revision jumps ahead and history is compacted, so clients' watches fail and must list again.")
	if cluster.Pause != nil {
		c.printf("A pause is in force. It does not hold the restore, but the others join only after quorate resume.")
	}
}

func newestRevision(cluster status.Cluster) (revision int64) {
	for _, instance := range cluster.Instances {
		revision = max(revision, instance.Revision)
	}
	return revision
}

// restored wants a new cluster id, since the old cluster has quorum too until it is stopped.
func restored(before, now status.Cluster) bool {
	return !now.Rebuilding && now.Quorum && now.ID != before.ID
}
