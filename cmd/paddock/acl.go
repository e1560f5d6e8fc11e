package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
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
		entries, lines := make([]jsonACL, len(acl)), make([]string, len(acl))
		for i, a := range acl {
			entries[i] = jsonACL{a.Scheme, a.ID, permLetters(a.Perms)}
			lines[i] = printable(a.Scheme+":"+a.ID+":"+entries[i].Perms, "")
		}
		return c.print(entries, lines...)
	})
}

type jsonACL struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  string `json:"perms"`
}

var perms = map[rune]client.Perm{
	'c': client.PermCreate, 'd': client.PermDelete, 'r': client.PermRead, 'w': client.PermWrite, 'a': client.PermAdmin,
}

func permLetters(granted client.Perm) (letters string) {
	for _, letter := range "cdrwa" {
		if granted&perms[letter] != 0 {
			letters += string(letter)
		}
	}
	return letters
}

func parseACL(entries []string) (acl []client.ACL, _ error) {
	for _, entry := range entries {
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if first == last || strings.Trim(entry[last+1:], "cdrwa") != "" {
			return nil, usagef("%q is not SCHEME:ID:PERMS, with PERMS from cdrwa", entry)
		}
		a := client.ACL{Scheme: entry[:first], ID: entry[first+1 : last]}
		for _, letter := range entry[last+1:] {
			a.Perms |= perms[letter]
		}
		acl = append(acl, a)
	}
	return acl, nil
}
