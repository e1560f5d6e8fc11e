package front

import (
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// startReconfig refuses a reconfig, or hands it to a goroutine: a new member
// may take long to catch up, and pings must be answered meanwhile. The tree and
// c are locked, and the queue is empty.
func (c *conn) startReconfig(t *tree.Tree, req *wire.Reconfig, p pending) wire.Code {
	f := c.front
	change, ok := parseChange(req)
	switch config, _ := t.Stat(tree.ConfigPath); {
	case !f.cfg.Reconfig:
		return wire.ErrReconfigDisabled
	case config.DataLength == 0: // standalone
		return wire.ErrUnimplemented
	case req.FromVersion != wire.AnyVersion && req.FromVersion != t.ConfigVersion():
		return wire.ErrBadVersion
	case !ok:
		return wire.ErrBadArguments
	case !c.isSuper():
		return wire.ErrNoAuth
	}
	c.busy = true
	f.running.Go(func() {
		err := f.replica.Reconfigure(f.ctx, change)
		if err != nil {
			// The protocol carries only a code.
			f.cfg.Logger.Warn("reconfig failed", "client", c.addr, "error", err)
		}
		c.endReconfig(p, codeOf(err))
		c.flush()
	})
	return wire.OK
}

func (c *conn) endReconfig(p pending, code wire.Code) {
	t := c.lock()
	defer c.unlock()
	if code == wire.ErrConnectionLoss {
		c.dropLocked(nil) // any code would say that nothing changed
	}
	if c.busy = false; c.closed {
		return
	}
	if code == wire.OK {
		config, _ := t.Node(tree.ConfigPath)
		p.body = wire.AppendStat(wire.AppendBuffer(nil, config.Data), config.Stat)
	}
	c.reply(p.xid, t.Zxid(), code, p.body)
	c.recordLatency(1, p.arrived)
}

// parseChange reads either a whole new membership, or who joins and who leaves.
func parseChange(req *wire.Reconfig) (change replica.Change, ok bool) {
	change = replica.Change{FromVersion: req.FromVersion, Replace: req.NewMembers != ""}
	if change.Replace == (req.Joining != "" || req.Leaving != "") {
		return change, false
	}
	isSeparator := func(r rune) bool { return r == ',' || r == '\n' }
	for line := range strings.FieldsFuncSeq(req.Joining+req.NewMembers, isSeparator) {
		// What a client read from the config node ends with its version.
		if line = strings.TrimSpace(line); line == "" || change.Replace && strings.HasPrefix(line, "version=") {
			continue
		}
		m, err := member.ParseLine(line)
		if err != nil {
			return change, false
		}
		change.Join = append(change.Join, m)
	}
	for text := range strings.FieldsFuncSeq(req.Leaving, isSeparator) {
		id, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return change, false
		}
		change.Leave = append(change.Leave, id)
	}
	return change, len(change.Join)+len(change.Leave) > 0
}
