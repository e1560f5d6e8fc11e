package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A Member is one server of a cluster. Its addresses and files stay the same
// across restarts.
type Member struct {
	ID           int
	Addr         string // for clients
	SecureAddr   string // set if Options.Secure
	HTTPAddr     string // set if Options.HTTP
	PeerPort     int
	ElectionPort int
	Config       string // the path of its zoo.cfg
	DataDir      string

	opts    *Options
	logFile string
	process atomic.Pointer[Process] // the latest, running or not
	paused  atomic.Bool
}

func (m *Member) String() string { return fmt.Sprintf("%s member %d", m.opts.Kind, m.ID) }

// Start starts the member's process, or starts it again on the same data.
// It does not wait for the member to serve; Ready does.
func (m *Member) Start() error {
	if m.Running() {
		return fmt.Errorf("%s is already running", m)
	}
	argv, err := m.commandLine()
	if err != nil {
		return err
	}
	if m.opts.Wrap != nil {
		argv = m.opts.Wrap(m.ID, argv)
	}
	log, err := os.OpenFile(m.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := Spawn(cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", m, err)
	}
	m.paused.Store(false)
	m.process.Store(p)
	return nil
}

// Ready waits until the member serves clients. It fails at once if the process has ended.
func (m *Member) Ready(ctx context.Context) error {
	for m.Mode(ctx) == "" {
		if !m.Running() {
			return fmt.Errorf("%s is not running", m)
		}
		if err := pause(ctx); err != nil {
			return fmt.Errorf("wait for %s: %w", m, err)
		}
	}
	return nil
}

// Running reports whether the member has a process, paused or not.
func (m *Member) Running() bool {
	p := m.process.Load()
	return p != nil && p.running()
}

// Pid returns the process id, or 0 if the member is not running.
func (m *Member) Pid() int {
	if !m.Running() {
		return 0
	}
	return m.process.Load().cmd.Process.Pid
}

// Kill ends the member with SIGKILL, if it is running, and waits until it is gone.
func (m *Member) Kill() {
	if p := m.process.Load(); p != nil {
		p.Kill()
	}
}

// Stop sends SIGTERM and waits for the member to exit. An exit status other
// than 0 is an error for paddock only, since a JVM reports the signal.
func (m *Member) Stop(ctx context.Context) error {
	if err := m.signal(syscall.SIGTERM); err != nil {
		return err
	}
	err := m.process.Load().Wait(ctx)
	if m.opts.Kind == ZooKeeper && !m.Running() {
		return nil
	}
	return err
}

// Pause freezes the member with SIGSTOP. Its sockets stay open.
func (m *Member) Pause() error {
	m.paused.Store(true)
	return m.signal(sigStop)
}

// Resume wakes a paused member with SIGCONT.
func (m *Member) Resume() error {
	m.paused.Store(false)
	return m.signal(sigCont)
}

func (m *Member) signal(sig syscall.Signal) error {
	if !m.Running() {
		return fmt.Errorf("%s is not running", m)
	}
	return m.process.Load().cmd.Process.Signal(sig)
}

// Log returns all that the member's processes have printed.
func (m *Member) Log() string {
	log, err := os.ReadFile(m.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Word sends a four-letter word and returns the answer, within two seconds.
func (m *Member) Word(ctx context.Context, word string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Mode returns the mode that srvr reports (standalone, leader, follower or
// observer), or "" if the member is not serving.
func (m *Member) Mode(ctx context.Context) string {
	answer, _ := m.Word(ctx, "srvr") // no answer has no mode
	_, rest, _ := strings.Cut(answer, "\nMode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}
