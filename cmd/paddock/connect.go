package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/client"
)

// clientFlags say how to reach the client port of an ensemble.
type clientFlags struct {
	dialFlags
	servers        string
	sessionTimeout time.Duration
	maxRequest     int
}

// A call is one run of a command that has a client.
type call struct {
	*output
	client     *client.Client
	path       string   // the first argument, or the root
	args       []string // the others
	maxRequest int
}

// clientCommand makes cmd connect and then call f. Its first argument is a
// node's path. Call it after cmd has its own flags, which help then lists first.
func clientCommand(cmd *cobra.Command, f func(context.Context, *call) error) *cobra.Command {
	var flags clientFlags
	flags.register(cmd, func(set *pflag.FlagSet) {
		set.StringVarP(&flags.servers, "servers", "s", "127.0.0.1:2181", "`HOST:PORT`,...[/CHROOT], else $PADDOCK_SERVERS")
		set.DurationVar(&flags.sessionTimeout, "session-timeout", client.DefaultSessionTimeout, "how long the session outlives a lost connection")
		set.IntVar(&flags.maxRequest, "max-request", 1<<20-1, "the server's jute.maxbuffer, in `BYTES`")
	})
	cmd.ValidArgsFunction = flags.completePath
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{"/"}
		}
		node, err := nodePath(args[0])
		if err != nil {
			return err
		}
		c, err := flags.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		return f(cmd.Context(), &call{&output{cmd}, c, node, args[1:], flags.maxRequest})
	}
	return cmd
}

// nodePath checks a path, and drops the last slash that completion leaves.
func nodePath(arg string) (string, error) {
	if len(arg) > 2 {
		arg = strings.TrimSuffix(arg, "/")
	}
	if !path.IsAbs(arg) {
		return "", usagef("%q is not a node's path, which starts with /", arg)
	}
	return arg, nil
}

func (f *clientFlags) connect(ctx context.Context) (*client.Client, error) {
	tlsConfig, err := f.resolve()
	if err != nil {
		return nil, err
	}
	opts := []client.Option{
		client.WithTLS(tlsConfig), client.WithSessionTimeout(f.sessionTimeout), client.WithMaxRequestSize(f.maxRequest),
		client.WithRetry(func() backoff.BackOff { return backoff.NewExponentialBackOff(backoff.WithMaxElapsedTime(f.timeout)) }),
	}
	if user, password, ok := strings.Cut(f.auth, ":"); ok {
		opts = append(opts, client.WithDigestAuth(user, password))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, client.ErrNoConnection)
	defer cancel()
	c, err := client.Connect(ctx, f.servers, opts...)
	if errors.Is(err, client.ErrNoConnection) {
		_, why, _ := strings.Cut(err.Error(), client.ErrNoConnection.Error())
		advice := `Start one with "paddock serve", or name another with --servers.`
		if cause, ok := errors.AsType[*net.OpError](err); why != "" && (!ok || cause.Op != "dial") {
			advice = "Something listens there. Check that it is a client port, that TLS is on at both ends or at neither, and that the ensemble has a leader."
		}
		return nil, advise(fmt.Errorf("%w at %s%s", errNoServer, f.servers, why), advice)
	}
	return c, err
}

// completePath offers the nodes whose paths start with what was typed.
func (f *clientFlags) completePath(cmd *cobra.Command, args []string, typed string) (paths []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	c, err := f.connect(ctx)
	if err != nil {
		return nil, directive
	}
	defer c.Close()
	dir, prefix := path.Split(typed)
	dir = path.Join("/", dir)
	names, _, _ := c.Children(ctx, dir)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	if len(paths) == 1 {
		if stat, _, _ := c.Exists(ctx, paths[0]); stat.NumChildren > 0 {
			paths[0] += "/"
		}
	}
	return paths, directive
}
