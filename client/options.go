package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/paddock-zk/paddock/internal/wire"
)

// DefaultSessionTimeout is the session timeout that a client asks for unless told otherwise.
const DefaultSessionTimeout = 15 * time.Second

type config struct {
	servers    []string
	chroot     string // empty for none
	timeout    time.Duration
	strict     bool
	maxRequest int
	acl        []wire.ACL
	auth       []wire.Request
	tls        *tls.Config
	dial       func(ctx context.Context, addr string) (net.Conn, error)
	retry      func() backoff.BackOff
	log        *slog.Logger
	measure    func(Metric)
}

// An Option changes a setting of [Connect].
type Option func(*config)

// WithSessionTimeout asks for a session timeout: how long a dead client's locks
// outlive it. The server may grant another; see [Session.Timeout].
func WithSessionTimeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }

// WithStrictLease ends holds as soon as the connection breaks, as well as when
// the lease runs out. By default they survive a short disconnect.
func WithStrictLease() Option { return func(c *config) { c.strict = true } }

// WithRetry sets how long a call on the Client waits for a connection. Policy is
// called once for each call that finds none or loses one. The call goes on as
// soon as there is a connection, and fails when the policy stops. The default
// stops after twice the session timeout.
func WithRetry(policy func() backoff.BackOff) Option { return func(c *config) { c.retry = policy } }

// WithAuth presents a credential on every connection. It may be given more than once.
func WithAuth(scheme string, credential []byte) Option {
	return func(c *config) {
		c.auth = append(c.auth, wire.Request{Op: wire.OpAuth, Scheme: scheme, Data: slices.Clone(credential)})
	}
}

// WithDigestAuth authenticates as a user of the digest scheme; see [DigestACL].
func WithDigestAuth(user, password string) Option {
	return WithAuth("digest", []byte(user+":"+password))
}

// WithDefaultACL sets the ACL of the nodes that the client and its recipes
// create. The default lets anyone do anything.
func WithDefaultACL(acl ...ACL) Option { return func(c *config) { c.acl = aclToWire(acl) } }

// WithTLS connects over TLS. Unless cfg names a server, each certificate is
// checked against the host that was dialled. A nil cfg means no TLS.
func WithTLS(cfg *tls.Config) Option { return func(c *config) { c.tls = cfg } }

// WithDialer replaces TCP. Dial gets host:port with the name unresolved, and
// must return when ctx ends.
func WithDialer(dial func(ctx context.Context, addr string) (net.Conn, error)) Option {
	return func(c *config) { c.dial = dial }
}

// WithMaxRequestSize matches a server whose jute.maxbuffer is not the default
// of 1,048,575 bytes. A larger request fails with [ErrTooLarge] and is not sent.
func WithMaxRequestSize(bytes int) Option { return func(c *config) { c.maxRequest = bytes } }

// WithLogger logs changes of state and failed dials. Without it the client is quiet.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// A Metric describes one finished request.
type Metric struct {
	Op       string // ZooKeeper's name for it, such as getData or multi
	Path     string
	Duration time.Duration // with retries, and waits for a connection
	Retries  int
	Err      error
}

// WithMetrics calls record after each request, recipes' included, on the
// goroutine that made it.
func WithMetrics(record func(Metric)) Option { return func(c *config) { c.measure = record } }

func newConfig(servers string, opts []Option) (config, error) {
	c := config{timeout: DefaultSessionTimeout, maxRequest: wire.MaxFrame, acl: wire.OpenACL()}
	for _, opt := range opts {
		opt(&c)
	}
	c.log = cmp.Or(c.log, slog.New(slog.DiscardHandler))
	if c.dial == nil {
		c.dial = func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}
	}
	if c.retry == nil {
		c.retry = func() backoff.BackOff { return newBackOff(c.timeout/8, 2*c.timeout) }
	}
	switch {
	case c.timeout < 10*time.Millisecond || c.timeout > 24*time.Hour:
		return c, fmt.Errorf("the session timeout is %v, and must be from 10ms to 24h", c.timeout)
	case c.maxRequest < 1024:
		return c, fmt.Errorf("the request size limit is %d, and must be at least 1024", c.maxRequest)
	case len(c.acl) == 0:
		return c, errors.New("the default ACL is empty")
	}
	err := c.parseServers(servers)
	return c, err
}

func (c *config) parseServers(list string) error {
	if strings.Contains(list, "://") {
		return errors.New("give host:port, not a URL")
	}
	hosts, chroot, _ := strings.Cut(strings.TrimSpace(list), "/")
	if chroot != "" {
		c.chroot = "/" + strings.TrimSuffix(chroot, "/")
		if err := wire.ValidatePath(c.chroot); err != nil || c.chroot == "/" {
			return fmt.Errorf("%w: chroot %q", ErrInvalidPath, "/"+chroot)
		}
	}
	for addr := range strings.SplitSeq(hosts, ",") {
		if addr = strings.TrimSpace(addr); addr == "" {
			continue
		}
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addr += ":2181"
		}
		_, port, err := net.SplitHostPort(addr)
		if err != nil {
			return err
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("address %s: the port must be a number up to 65535", addr)
		}
		c.servers = append(c.servers, addr)
	}
	if len(c.servers) == 0 {
		return errors.New("no server given")
	}
	return nil
}

// newBackOff returns jittered waits that grow to longest, and stop after total unless that is 0.
func newBackOff(longest, total time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(5*time.Millisecond, longest)),
		backoff.WithMaxInterval(longest),
		backoff.WithMaxElapsedTime(total))
}
