package plants

const (
	simulation = "server/internal/sim"
	replica    = "server/internal/replica/"

	lostWrite  = "not linearizable|lost or doubled|went back in time|digests differ|a write was lost|id repeats"
	twoHolders = "two holders at once|two consumers have|gone while its context is live"
)

var bugs = []bug{
	{
		name: "acknowledge before the sync", main: true, verdict: lostWrite,
		edits: []edit{{"server/internal/wal", "func (s *segment) commit(", `if PLANTED {
			_, err := s.file.WriteAt(s.buf, s.end-int64(len(s.buf)))
			s.buf = nil
			go s.file.Sync()
			return err
		}`}},
	},
	{
		name: "leave the last batch without a witness", verdict: "flipped, found",
		pkg: "server/internal/store", test: "TestBitFlipInEveryByte",
		edits: []edit{{"server/internal/wal", "func (s *segment) witnessed(", `if PLANTED { return 0 }`}},
	},
	{
		name: "count the leader's copy before its sync", verdict: lostWrite,
		edits: []edit{{replica, "slices.Sort(stored)", `if PLANTED { stored[len(stored)-1] = r.last }`}},
	},
	{
		name: "count a member's copy twice in a notice", verdict: lostWrite,
		edits: []edit{{replica, "notice := position{r.view.Load().term, quorum[0]}", `if PLANTED && len(quorum) > 1 { notice.index = quorum[1] }`}},
	},
	{
		name: "count the lease from a ping", main: true, verdict: twoHolders,
		edits: []edit{{"client", "func (c *conn) Read(", `defer func() {
			c.session.mu.Lock()
			defer c.session.mu.Unlock()
			if PLANTED && c.ready && !c.broken {
				c.session.extendLease(time.Now())
				c.moved = time.Now().Add(c.session.timeout() / 3) // the server is trusted until the next ping
			}
		}()`}},
	},
	{
		name: "skip the lost-reply search", main: true, verdict: "no progress|left over",
		edits: []edit{{"recipes", "func (t *ticket) adopt(", `if PLANTED { return nil }`}},
	},
	{
		// An expiry is also void after any later command of its session, and the
		// simulation's clients are never idle. So it takes a test of its own.
		name: "accept an expiry from a stale term", main: true, verdict: "after an expiry decided in term",
		pkg: replica, test: "TestExpiryIsVoidOutsideItsTerm",
		edits: []edit{{replica, "r.applyProposals(p)", `case PLANTED && p.kind == parcelOffice: p.stamp = e.GetTerm(); fallthrough`}},
	},
	{
		name: "expire sessions after losing office", main: true, verdict: twoHolders,
		edits: []edit{
			{replica, "func (o *office) leave() {", `if PLANTED { return }`},
			{replica, "r.office.leave()", `if PLANTED && r.office.vigils != nil {
				for _, cmd := range r.office.expiries(r.RLock()) { r.Propose(cmd, nil) }
				r.RUnlock()
			}`},
			{"server/internal/tree", "func (t *Tree) expireSession(", `if s, ok := t.Session(id); ok && PLANTED { commands = s.Commands }`},
		},
	},
	{
		name: "apply a forwarded write twice", main: true, verdict: lostWrite + "|stored twice",
		edits: []edit{{replica, "for n := p.first;", `if PLANTED && n < from.Next { r.listener.Changed(m.tree.Apply(m.Clock, cmds.Buffer())); continue }`}},
	},
	{
		name: "take a notice for an entry of any term", verdict: lostWrite,
		edits: []edit{{replica, "_, stored := r.store.Log.Bounds()", `if index := min(r.notice.index, stored, r.last); PLANTED && index > r.commit {
			_ = r.node.Step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(now.leader)), Term: &now.term, Commit: &index, Context: fromNotice})
		}`}},
	},
	{
		name: "take office before the term is stored", verdict: "timed out waiting until the members agree",
		pkg: replica, test: "TestNobodyLeadsOneTermTwice",
		edits: []edit{{replica, "case pb.MsgVoteResp:", `if PLANTED { break }`}},
	},
	{
		name: "take writes from an abandoned connection", verdict: lostWrite + "|no progress|left over|stored twice|out of order",
		edits: []edit{{"server/internal/tree", "func (t *Tree) request(", `if s, ok := t.Session(c.Session); ok && PLANTED { c.Generation = s.Generation }`}},
	},
	{
		name: "let a member keep its own time", verdict: "digests differ",
		edits: []edit{{replica, "now, err := readEntryHeader(d)", `if PLANTED { now += int64(r.cfg.ID) }`}},
	},
	{
		name: "answer sync from the local tree", verdict: "not linearizable",
		edits: []edit{{"client", "func SyncOp() Op {", `if PLANTED { return StatOp("/") }`}},
	},
	{
		name: "send a batch out of order", verdict: "out of order or not atomic",
		edits: []edit{{"client", "func (b *batch) send(", `if PLANTED && len(steps) == 12 && steps[2].index == 2 { steps[2], steps[4] = steps[4], steps[2] }`}},
	},
	{
		name: "lose the events of a change made during a disconnect", verdict: "a watch was lost",
		edits: []edit{{"client", "func (s *Session) deliver(", `if PLANTED && s.conn == nil { return }`}},
	},
	{
		name: "double an event", verdict: "an event was lost, doubled",
		edits: []edit{{"client", "func (w *treeWatch) push(", `if PLANTED && e.Type == EventDeleted { w.events = append(w.events, e) }`}},
	},
	{
		name: "take the token from the session", verdict: "tokens do not rise",
		edits: []edit{{"recipes", "func (h *Hold) Token() int64 {", `if PLANTED { return h.session.ID() }`}},
	},
	{
		name: "guard nothing", verdict: "a guarded write .* landed after",
		edits: []edit{{"recipes", "func (h *Hold) Guard() client.Op {", `if PLANTED { return client.CheckOp("/", client.AnyVersion) }`}},
	},
	{
		name: "read an id back after drawing it", verdict: "an id repeats",
		edits: []edit{{"naming", "stat, err := s.Set(ctx, q.node,", `if PLANTED && err == nil { _, stat, err = s.Get(ctx, q.node) }`}},
	},
	{
		name: "put an item again when the outcome is unknown", verdict: "stored twice",
		edits: []edit{{"queue", "func (q *Queue) Put(", `if PLANTED && q.PutAll(ctx, [][]byte{data}, opts...) == nil { return nil }`}},
	},
	{
		name: "assume that a write whose reply was lost has landed", verdict: "queue: no progress|item-.* was lost",
		edits: []edit{{"recipes", "func Settle(", `if PLANTED { landed = func(context.Context) (bool, error) { return true, nil } }`}},
	},
	{
		name: "leave a goroutine behind", verdict: "blocked goroutines remain",
		edits: []edit{{replica, "func (r *Replica) shutDown(", `if PLANTED { go func() { <-make(chan int) }() }`}},
	},
}
