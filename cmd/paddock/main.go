// Paddock runs a paddock server, and works with the nodes, locks, elections,
// queues and names of a paddock or ZooKeeper server. Run paddock help for the
// commands.
package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	guardIfAsked()
	os.Exit(run(signalContext(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out one command line and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return report(ctx, cmd, err)
}

// onStart has every command call f before it runs. Cobra has no other way to
// tell a bad command line from a command that failed.
func onStart(cmd *cobra.Command, f func()) {
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			f()
			return runE(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, f)
	}
}

func init() { cobra.EnableCommandSorting = false }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "paddock",
		Long: `paddock is a coordination server that speaks the ZooKeeper protocol, and a client
for it or for Apache ZooKeeper.`,
		Example: `  paddock serve &
  paddock lock /locks/report -- ./make-report`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	section := func(title string, cmds ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range cmds {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Nodes", newLs(), newTree(), newGet(), newSet(), newCreate(), newRm(), newStat(), newACL(), newWatch())
	section("Coordination", newLock(), newElect(), newHolders(), newName(), newID(), newQueue(), newBarrier())
	section("Servers", newServe(), newStatus(), newMembers(), newBackup(), newRestore(), newImport())
	root.AddCommand(newVersion())
	return root
}

// withSubcommands makes cmd a parent that refuses a subcommand it does not have.
func withSubcommands(cmd *cobra.Command, subs ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	if cmd.RunE == nil {
		cmd.RunE = func(*cobra.Command, []string) error {
			cmd.PrintErr(cmd.UsageString())
			return exitStatus(exitUsage)
		}
	}
	cmd.AddCommand(subs...)
	return cmd
}
