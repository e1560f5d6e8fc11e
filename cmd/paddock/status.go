package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/admin"
)

// statusPatience is how long a server that has accepted the call has to answer.
// It has to wait for its unreachable members itself.
const statusPatience = 10 * time.Second

func newStatus() *cobra.Command {
	return statusCommand(&cobra.Command{
		Use:   "status",
		Short: "Show each member's role, zxid and lag, and whether their trees agree",
		Long: `Show each member's role, zxid and lag in log entries, and whether its tree agrees
with that of the member that was asked. The exit code is 1 if there is no
leader, a member is unreachable, or trees differ.`,
		Example: "  paddock status --http zk1.example.com:8080",
		Args:    cobra.NoArgs,
	}, showStatus, getStatus)
}

func getStatus(ctx context.Context, c admin.Client, _ []string) (*admin.Status, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, statusPatience, errNoServer)
	defer cancel()
	return c.Status(ctx)
}

func showStatus(out *output, s *admin.Status) error {
	var faults []error
	if s.Leader == 0 {
		faults = append(faults, errors.New("there is no leader"))
	}
	rows := []string{"ID\tROLE\tZXID\tLAG\tTREE"}
	for _, m := range s.Members {
		if m.Role == admin.Unreachable {
			rows = append(rows, fmt.Sprintf("%d\t%s\t-\t-\t-", m.ID, m.Role))
			why := strings.TrimPrefix(m.Error, fmt.Sprintf("member %d: ", m.ID))
			faults = append(faults, fmt.Errorf("member %d is unreachable: %s", m.ID, why))
			continue
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%#x\t%d\t%s", m.ID, m.Role, m.Zxid, m.Lag, m.Tree))
		if m.Tree == admin.TreeDiffers {
			faults = append(faults, fmt.Errorf("the trees of members %d and %d differ", s.ID, m.ID))
		}
	}
	return errors.Join(append(faults, out.print(s, table(rows...)))...)
}
