package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

func newACL() *cobra.Command {
	cmd := withJSON(&cobra.Command{
		Use:   "acl PATH [ENTRY...]",
		Short: "Print or replace a node's access control list",
		Long: `Print a node's access control list, or replace it with the entries given.
An entry is SCHEME:ID:PERMS, as in zkCli.sh. PERMS are some of cdrwa: create,
delete, read, write and administer. The entry auth::PERMS stands for whoever
runs the command, by --auth or --tls-cert.`,
		Example: `  paddock acl /app
  paddock acl /app auth::cdrwa world:anyone:r --auth ann:secret`,
		Args: cobra.MinimumNArgs(1),
	})
	version := versionFlag(cmd, "aversion")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		acl, err := parseACL(c.args)
		if err != nil {
			return err
		} else if acl != nil {
			_, err := c.client.SetACL(ctx, c.path, acl, *version)
			return err
		}
		if acl, _, err = c.client.GetACL(ctx, c.path); err != nil {
			return err
		}
		entries, lines := make([]string, len(acl)), make([]string, len(acl))
		for i, a := range acl {
			entries[i] = wire.FormatACL(wire.ACL{Perms: wire.Perm(a.Perms), Scheme: a.Scheme, ID: a.ID})
			lines[i] = printable(entries[i], "")
		}
		return c.print(entries, lines...)
	})
}

func parseACL(entries []string) (acl []client.ACL, _ error) {
	for _, entry := range entries {
		a, err := wire.ParseACL(entry)
		if err != nil {
			return nil, usageError{err}
		}
		acl = append(acl, client.ACL{Perms: client.Perm(a.Perms), Scheme: a.Scheme, ID: a.ID})
	}
	return acl, nil
}
