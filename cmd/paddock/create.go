package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
)

func newCreate() *cobra.Command {
	cmd := withJSON(withData(&cobra.Command{
		Use:   "create PATH [DATA]",
		Short: "Make a node, and print its path",
		Example: `  paddock create -p /app/mode active
  paddock create /app/job- --sequential --file job.json
  paddock create /app/key --file - --auth ann:secret --acl auth::cdrwa`,
	}, false))
	flags := cmd.Flags()
	kinds := map[client.Flag]*bool{
		client.Parents:    flags.BoolP("parents", "p", false, "make missing ancestors too"),
		client.Sequential: flags.Bool("sequential", false, "append a rising number to the name"),
		client.Ephemeral:  flags.Bool("ephemeral", false, "keep running, and delete the node when stopped"),
		client.Container:  flags.Bool("container", false, "delete the node some time after its last child"),
	}
	ttl := flags.Duration("ttl", 0, "delete the node when it has been childless and unwritten for this long")
	entries := flags.StringArray("acl", nil, "an `ENTRY` of its ACL, as for paddock acl; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("ephemeral", "container", "ttl")
	cmd.MarkFlagsMutuallyExclusive("sequential", "container")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		var opts []client.CreateOption
		for kind, on := range kinds {
			if *on {
				opts = append(opts, kind)
			}
		}
		if flags.Changed("ttl") {
			if *ttl < time.Millisecond {
				return usagef("--ttl must be at least 1ms")
			}
			opts = append(opts, client.WithTTL(*ttl))
		}
		if acl, err := parseACL(*entries); err != nil {
			return err
		} else if acl != nil {
			opts = append(opts, client.WithACL(acl...))
		}
		data, err := c.data()
		if err != nil {
			return err
		}
		session, err := c.client.Session(ctx)
		if err != nil {
			return err
		}
		made, err := session.Create(ctx, c.path, data, opts...)
		if errors.Is(err, client.ErrNoNode) {
			return fmt.Errorf("%w above it; --parents makes one", err)
		} else if errors.Is(err, client.ErrUnimplemented) && *ttl > 0 {
			return advise(err, "TTL nodes need extendedTypesEnabled=true on the server.")
		} else if err != nil {
			return err
		}
		if err := c.print(made, made); err != nil || !*kinds[client.Ephemeral] {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-session.Done():
			return session.Err()
		}
	})
}
