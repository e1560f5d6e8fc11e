package tree

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/internal/wire/wiretest"
)

// TestScripts runs testdata/*.txt. A line is a step and, after "=>", what it
// must print, which is "ok" if left out. A step is one of the words in
// (*script).step, or a request:
//
//	OP [PATH] [data=TEXT] [acl=SCHEME:ID:PERMS,...] [mode=N] [ttl=N] [version=N]
//	multi REQUEST; REQUEST...
//
// A reply prints only the Stat fields that the line names, and its events only
// if the line has a "|". Each script runs twice, the second time through a
// snapshot after every step.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			for _, reloading := range []bool{false, true} {
				s := &script{t: t, tree: New(), callers: map[string]*Caller{}, caller: &Caller{}}
				for i, line := range strings.Split(string(text), "\n") {
					if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
						continue
					}
					step, want, ok := strings.Cut(line, "=>")
					if s.want = strings.TrimSpace(want); !ok {
						s.want = "ok"
					}
					if got := s.step(strings.TrimSpace(step)); got != s.want {
						t.Fatalf("%s:%d (reloading: %v): %s\n got: %s\nwant: %s", file, i+1, reloading, step, got, s.want)
					}
					if checkInvariants(t, s.tree); reloading {
						s.tree = reload(t, s.tree.Snapshot())
					}
				}
			}
		})
	}
}

type script struct {
	t       *testing.T
	tree    *Tree
	now     int64
	callers map[string]*Caller // by connection name
	caller  *Caller
	held    [][]byte // commands that the leader has decided on and not yet applied
	want    string
}

var scriptPassword = [16]byte{1, 2, 3}

func (s *script) step(line string) string {
	word, arg, _ := strings.Cut(line, " ")
	switch word {
	case "open": // a session, on a connection named arg
		return s.connect(arg, OpenCommand(time.Second, scriptPassword))
	case "resume": // the present session, on a connection named arg
		return s.connect(arg, ResumeCommand(s.caller.Session, 2*time.Second, scriptPassword[:]))
	case "guess": // resume with arg as the password
		return s.connect("", ResumeCommand(s.caller.Session, 2*time.Second, []byte(arg)))
	case "use":
		s.caller = s.callers[arg]
	case "identity":
		scheme, id, _ := strings.Cut(arg, ":")
		s.caller.Identities = append(s.caller.Identities, wire.Identity{Scheme: scheme, ID: id})
	case "enable":
		c := s.caller
		*map[string]*bool{"super": &c.Super, "ttl": &c.TTL, "sasl": &c.SASL, "x509": &c.X509}[arg] = true
	case "time":
		s.now = s.number(arg)
	case "zxid":
		return fmt.Sprintf("%#x", s.tree.Zxid())
	case "counts":
		return fmt.Sprintf("%+v", s.tree.Counts())
	case "timeout":
		session, _ := s.tree.Session(s.caller.Session)
		return session.Timeout.String()
	case "config":
		return s.result(s.tree.SetConfig(s.now, s.unquote(arg)), wire.OpPing)
	case "epoch":
		s.tree.NextEpoch(s.number(arg))
	case "plan-expiry":
		session, _ := s.tree.Session(s.caller.Session)
		s.held = [][]byte{ExpireCommand(session)}
	case "plan-sweep": // at most arg nodes
		s.held = s.tree.SweepCommands(s.now, int(s.number(arg)))
		return strconv.Itoa(len(s.held))
	case "apply": // the next planned command
		cmd := s.held[0]
		s.held = s.held[1:]
		return s.result(s.tree.Apply(s.now, cmd), wire.OpPing)
	default:
		req := s.request(line)
		if req.Op.IsRead() {
			return s.reply(read(s.t, s.tree, s.caller, req))
		}
		return s.result(s.tree.Apply(s.now, command(s.caller, req)), req.Op)
	}
	return "ok"
}

func (s *script) connect(name string, cmd []byte) string {
	res := s.tree.Apply(s.now, cmd)
	if res.Err != wire.OK {
		return fmt.Sprint(res.Err.Error(), " session=", res.Session)
	}
	s.caller = &Caller{Session: res.Session, Generation: res.Generation}
	s.callers[name] = s.caller
	return fmt.Sprintf("%s session=%d generation=%d", outcomeNames[res.Outcome], res.Session, res.Generation)
}

func (s *script) number(text string) int64 {
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *script) unquote(text string) string {
	out, err := strconv.Unquote(`"` + text + `"`)
	if err != nil {
		s.t.Fatalf("%s: %v", text, err)
	}
	return out
}

func (s *script) request(line string) wire.Request {
	words := strings.Fields(line)
	req := wire.Request{Op: wire.OpCloseSession, ACL: wire.OpenACL(), Version: wire.AnyVersion}
	for req.Op.String() != words[0] {
		if req.Op++; req.Op > wire.OpWhoAmI {
			s.t.Fatalf("unknown step %q", line)
		}
	}
	if req.Op == wire.OpMulti || req.Op == wire.OpMultiRead {
		for _, op := range strings.FieldsFunc(line[len(words[0]):], func(r rune) bool { return r == ';' }) {
			req.Ops = append(req.Ops, s.request(op))
		}
		return req
	}
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(s.unquote(word), "="); key {
		case "data":
			req.Data = []byte(value)
		case "mode":
			req.Mode = wire.CreateMode(s.number(value))
		case "ttl":
			req.TTL = s.number(value)
		case "version":
			req.Version = int32(s.number(value))
		case "acl":
			req.ACL = nil
			for _, entry := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' }) {
				first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
				req.ACL = append(req.ACL, wire.ACL{Scheme: entry[:first], ID: entry[first+1 : last], Perms: wire.Perm(s.number(entry[last+1:]))})
			}
		default:
			req.Path = key
		}
	}
	return req
}

var outcomeNames = map[Outcome]string{Opened: "opened", Resumed: "resumed", Ended: "ended", Moved: "moved"}

func (s *script) result(res *Result, op wire.Op) string {
	out := s.reply(decodeReply(s.t, wire.AppendReplyFrame(nil, 1, res.Zxid, res.Err, res.Reply), op))
	if res.Outcome != Answered {
		out = outcomeNames[res.Outcome]
	}
	if strings.Contains(s.want, "|") {
		out += " |"
		for _, e := range res.Events {
			out += fmt.Sprintf(" %v:%s", e.Type, e.Path)
			if !e.ACL.Allows(&Caller{}, wire.PermRead) {
				out += "(private)"
			}
		}
	}
	return out
}

func (s *script) reply(r wire.Response) string {
	if r.Err != wire.OK || r.Op == wire.OpError {
		return r.Err.Error()
	}
	var words []string
	switch r.Op {
	case wire.OpMulti, wire.OpMultiRead:
		for _, op := range r.Ops {
			words = append(words, op.Op.String()+" "+s.reply(op))
		}
		return "[" + strings.Join(words, "; ") + "]"
	case wire.OpGetData:
		if words = []string{strconv.Quote(string(r.Data))}; r.Data == nil {
			words[0] = "null"
		}
	case wire.OpGetChildren, wire.OpGetChildren2:
		words = append(words, fmt.Sprint(slices.Sorted(slices.Values(r.Children))))
	case wire.OpGetEphemerals:
		words = append(words, fmt.Sprint(r.Children))
	case wire.OpGetAllChildrenNumber:
		words = append(words, fmt.Sprint(r.Count))
	}
	if r.Path != "" {
		words = append(words, r.Path)
	}
	for _, e := range r.ACL {
		words = append(words, fmt.Sprintf("%s:%s:%d", e.Scheme, e.ID, e.Perms))
	}
	for field := range strings.FieldsSeq(strings.Trim(fmt.Sprintf("%+v", r.Stat), "{}")) {
		if name, _, _ := strings.Cut(field, ":"); r.Stat != (wire.Stat{}) && strings.Contains(s.want, name+":") {
			words = append(words, field)
		}
	}
	if len(words) == 0 {
		return "ok"
	}
	return strings.Join(words, " ")
}

func command(c *Caller, req wire.Request) []byte {
	return AppendRequestCommand(nil, c, req.Append(nil))
}

func read(t testing.TB, tree *Tree, c *Caller, req wire.Request) wire.Response {
	t.Helper()
	const earlier = "an earlier reply"
	b, code := tree.AppendReadReply([]byte(earlier), c, &req)
	r := decodeReply(t, bytes.TrimPrefix(b, []byte(earlier)), req.Op)
	if r.Err != code || r.Zxid != tree.Zxid() {
		t.Fatalf("%v returned %v at zxid %d, and its frame has %v at %d", req.Op, code, tree.Zxid(), r.Err, r.Zxid)
	}
	return r
}

// decodeReply also checks that the frame has no spare bytes, which some clients refuse.
func decodeReply(t testing.TB, frame []byte, op wire.Op) wire.Response {
	t.Helper()
	var r wire.Response
	if err := r.Decode(frame[4:], op); err != nil || !bytes.Equal(wiretest.AppendResponse(nil, &r), frame) {
		t.Fatalf("reply to %v is malformed (%v): %x", op, err, frame)
	}
	return r
}
