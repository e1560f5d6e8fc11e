package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/server"
)

func newMembers() *cobra.Command {
	return withSubcommands(statusCommand(&cobra.Command{
		Use:   "members",
		Short: "List, add and remove members, and hand over leadership",
		Long: `List the members of an ensemble, or change them while it serves. A change needs
the ensemble's secret or a super user.`,
		Example: `  paddock members
  paddock members add 'server.4=zk4.example.com:2888:3888' --secret-file /etc/paddock/secret`,
	}, showMembers, getStatus), newMembersAdd(), newMembersRemove(), newMembersHandOver())
}

func newMembersAdd() *cobra.Command {
	return statusCommand(&cobra.Command{
		Use:   "add server.N=HOST:PORT:PORT[:observer][;CLIENTPORT]",
		Short: "Add a member, or change one's address or role",
		Long: `Add a member, or change one's address or role. Start a new member first, empty,
with a file that lists the present members and itself. It catches up before it
votes, and the command waits for that.`,
		Example: "  paddock members add 'server.4=zk4.example.com:2888:3888'",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
			_, err := server.ParseMember(args[0])
			return err
		}),
	}, showMembers, func(ctx context.Context, c admin.Client, args []string) (*admin.Status, error) {
		return c.AddMember(ctx, args[0])
	})
}

func newMembersRemove() *cobra.Command {
	return statusCommand(&cobra.Command{
		Use:     "remove ID",
		Short:   "Take a member out, even the leader; stop it afterwards",
		Example: "  paddock members remove 4",
		Args:    cobra.ExactArgs(1),
	}, showMembers, byID(admin.Client.RemoveMember))
}

func newMembersHandOver() *cobra.Command {
	return statusCommand(&cobra.Command{
		Use:     "hand-over [ID]",
		Short:   "Make another voter the leader, by default the one most up to date",
		Example: "  paddock members hand-over 2",
		Args:    cobra.MaximumNArgs(1),
	}, showMembers, byID(admin.Client.HandOver))
}

// byID calls change with the member that the argument names, or 0 if there is none.
func byID(change func(admin.Client, context.Context, int) (*admin.Status, error)) statusFunc {
	return func(ctx context.Context, c admin.Client, args []string) (*admin.Status, error) {
		if len(args) == 0 {
			return change(c, ctx, 0)
		}
		id, err := strconv.Atoi(args[0])
		if err != nil || id < 1 {
			return nil, usagef("%q is not a member's ID, the N of its server.N line", args[0])
		}
		return change(c, ctx, id)
	}
}

func showMembers(out *output, s *admin.Status) error {
	rows := []string{"ID\tROLE\tLINE"}
	for _, m := range s.Members {
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s", m.ID, m.Role, cmp.Or(m.Line, "-")))
	}
	return out.print(s.Members, table(rows...))
}
