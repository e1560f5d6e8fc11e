package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/internal/wire/wiretest"
)

var (
	stat = Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	acl  = []ACL{{PermRead, "world", "anyone"}, {PermAll, "digest", "u:h"}}
)

var requests = []Request{
	{Op: OpCreate, Path: "/a", ACL: acl, Mode: ModeEphemeral},
	{Op: OpCreate2, Path: "/a", Data: []byte{}},
	{Op: OpCreateTTL, Path: "/a", Data: []byte("x"), Mode: ModeTTL, TTL: 9},
	{Op: OpDelete, Path: "/a", Version: AnyVersion},
	{Op: OpGetData, Path: "/a", Watch: true},
	{Op: OpSetData, Path: "/a", Data: []byte("x"), Version: 3},
	{Op: OpSetACL, Path: "/a", ACL: acl, Version: 3},
	{Op: OpSync, Path: "/a"},
	{Op: OpAddWatch, Path: "/a", WatchType: AddWatchRecursive},
	{Op: OpSetWatches, Watches: &Watches{SinceZxid: 5, Data: []string{"/a"}, Child: []string{"/b", "/c"}}},
	{Op: OpSetWatches2, Watches: &Watches{Exist: []string{"/a"}, Persistent: []string{"/b"}, Recursive: []string{"/c"}}},
	{Op: OpReconfig, Reconfig: &Reconfig{Leaving: "3", FromVersion: -1}},
	{Op: OpAuth, Xid: XidAuth, Scheme: "digest", Data: []byte("u:p")},
	{Op: OpSASL, Data: []byte("token")},
	{Op: OpCloseSession},
	{Op: OpMulti, Ops: []Request{{Op: OpCheck, Path: "/a", Version: 1}, {Op: OpCreateContainer, Path: "/b"}}},
	{Op: OpMultiRead, Ops: []Request{{Op: OpGetData, Path: "/a"}, {Op: OpGetChildren, Path: "/b"}}},
}

var responses = []Response{
	{Op: OpCreate, Xid: 1, Zxid: 2, Path: "/a"},
	{Op: OpCreateTTL, Path: "/a", Stat: stat},
	{Op: OpExists, Err: ErrNoNode},
	{Op: OpSetData, Stat: stat},
	{Op: OpGetData, Data: []byte{}, Stat: stat},
	{Op: OpGetACL, ACL: acl, Stat: stat},
	{Op: OpGetChildren},
	{Op: OpGetChildren2, Children: []string{"a", "b"}, Stat: stat},
	{Op: OpGetAllChildrenNumber, Count: 3},
	{Op: OpSASL},
	{Op: OpWhoAmI, Identities: []Identity{{"ip", "::1"}}},
	{Op: OpPing, Xid: XidEvent, Event: Event{EventDeleted, "/a"}},
	{Op: OpMulti, Ops: []Response{{Op: OpCreate2, Path: "/a", Stat: stat}, {Op: OpCheck}, {Op: OpError, Err: ErrBadVersion}}},
	{Op: OpMultiRead, Ops: []Response{{Op: OpGetChildren, Children: []string{"a"}}, {Op: OpError, Err: ErrNoAuth}}},
}

// A reply is a Response that encodes itself, as the other messages do.
type reply Response

func (r reply) AppendFrame(b []byte) []byte { return wiretest.AppendResponse(b, (*Response)(&r)) }

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRequestsRoundTrip(t *testing.T) {
	for _, want := range requests {
		frame := want.Append(nil)
		var got Request
		if err := got.Decode(append(frame, "spare"...)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("decoded %+v, %v\nwant %+v", got, err, want)
		}
		for n := range frame {
			if err := got.Decode(frame[:n]); !errors.Is(err, ErrMarshalling) {
				t.Errorf("%v cut at %d: %v", want.Op, n, err)
			}
		}
	}
}

func TestResponsesRoundTrip(t *testing.T) {
	for _, want := range responses {
		frame := reply(want).AppendFrame(nil)[4:]
		var got Response
		if err := got.Decode(frame, want.Op); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("decoded %+v, %v\nwant %+v", got, err, want)
		}
		for n := range frame {
			if err := got.Decode(frame[:n], want.Op); !errors.Is(err, ErrMarshalling) {
				t.Errorf("%v cut at %d: %v", want.Op, n, err)
			}
		}
	}
}

func TestBytesOnTheWire(t *testing.T) {
	const zeros = "00000000000000000000000000000000"
	for want, message := range map[string]interface{ AppendFrame([]byte) []byte }{
		"0000001c 00000000 0000000000000007 00000064 0000000000000009 ffffffff":                      &ConnectRequest{LastZxidSeen: 7, TimeoutMillis: 100, SessionID: 9},
		"00000024 00000000 00000064 0000000000000009 00000010" + zeros:                               &ConnectResponse{TimeoutMillis: 100, SessionID: 9},
		"00000025 00000000 00000000 0000000000000000 00000010" + zeros + "00":                        &ConnectResponse{HasReadOnly: true},
		"00000016 00000001 00000005 00000002 2f61 ffffffff 00000003":                                 &Request{Xid: 1, Op: OpSetData, Path: "/a", Version: 3},
		"0000001e ffffffff 0000000000000005 00000000 00000002 00000003 000000022f61":                 reply{Xid: XidEvent, Zxid: 5, Event: Event{EventDeleted, "/a"}},
		"00000023 00000000 0000000e 0000000d00ffffffff 000000012f 00000000 ffffffff01ffffffff":       &Request{Op: OpMulti, Ops: []Request{{Op: OpCheck, Path: "/"}}},
		"00000026 00000000 0000000000000000 00000000 ffffffff00ffffff9b ffffff9b ffffffff01ffffffff": reply{Op: OpMulti, Ops: []Response{{Op: OpError, Err: ErrNoNode}}},
	} {
		if got := message.AppendFrame([]byte{0xaa}); !bytes.Equal(got, unhex(t, "aa"+want)) {
			t.Errorf("%+v = %x, want %s", message, got[1:], want)
		}
	}
	want := unhex(t, "0000000000000001 0000000000000002 0000000000000003 0000000000000004 00000005 00000006 00000007 0000000000000008 00000009 0000000a 000000000000000b")
	if got := AppendStat(nil, stat); !bytes.Equal(got, want) {
		t.Errorf("Stat = %x, want %x", got, want)
	}
}

func TestHandshakeKeepsTheOptionalByte(t *testing.T) {
	for _, present := range []bool{false, true} {
		req, gotReq := ConnectRequest{1, 2, 3, []byte("pw"), present, present}, ConnectRequest{}
		if err := gotReq.Decode(req.AppendFrame(nil)[4:]); err != nil || !reflect.DeepEqual(gotReq, req) {
			t.Errorf("decoded %+v, %v; want %+v", gotReq, err, req)
		}
		resp, gotResp := ConnectResponse{1, 2, [PasswordSize]byte{3}, present, present}, ConnectResponse{}
		if err := gotResp.Decode(resp.AppendFrame(nil)[4:]); err != nil || gotResp != resp {
			t.Errorf("decoded %+v, %v; want %+v", gotResp, err, resp)
		}
	}
}

func TestOddRequests(t *testing.T) {
	for name, tc := range map[string]struct {
		frame string
		want  error
	}{
		"null string":       {"00000007 00000009 ffffffff", nil},
		"unknown op":        {"00000007 00000014", ErrUnimplemented},
		"lone check":        {"00000007 0000000d 000000012f ffffffff", ErrUnimplemented},
		"negative length":   {"00000007 00000009 fffffffe", ErrMarshalling},
		"huge list":         {"00000007 00000007 000000012f 7fffffff 00000000", ErrMarshalling},
		"multi in a multi":  {"00000007 0000000e 0000000e00ffffffff ffffffff01ffffffff ffffffff01ffffffff", ErrMarshalling},
		"write among reads": {"00000007 00000016 0000000200ffffffff 000000012f ffffffff ffffffff01ffffffff", ErrMarshalling},
	} {
		var req Request
		if err := req.Decode(unhex(t, tc.frame)); !errors.Is(err, tc.want) || req.Xid != 7 {
			t.Errorf("%s: error %v with xid %d, want %v", name, err, req.Xid, tc.want)
		}
	}
}

func TestDecodingAReadAllocatesOnlyItsPath(t *testing.T) {
	frame, req := (&Request{Op: OpGetData, Path: "/some/path"}).Append(nil), Request{}
	if n := testing.AllocsPerRun(10, func() { _ = req.Decode(frame) }); n > 1 {
		t.Errorf("%v allocations", n)
	}
}

func TestReadFrame(t *testing.T) {
	large := bytes.Repeat([]byte("0123456789"), 20_000)
	frames := [][]byte{[]byte("one"), {}, large, []byte("two")}
	var stream, buf []byte
	for _, frame := range frames {
		stream = AppendBuffer(stream, frame)
	}
	r := iotest.HalfReader(bytes.NewReader(stream))
	for _, want := range frames {
		var err error
		if buf, err = ReadFrame(r, buf, len(large)); err != nil || !bytes.Equal(buf, want) {
			t.Fatalf("read %d bytes, %v; want %d", len(buf), err, len(want))
		}
	}
	for text, want := range map[string]error{
		"": io.EOF, "0000": io.ErrUnexpectedEOF, "00000002": io.ErrUnexpectedEOF, "00000002 00": io.ErrUnexpectedEOF,
		"00000003 000000": ErrFrameSize, "ffffffff": ErrFrameSize,
	} {
		if _, err := ReadFrame(bytes.NewReader(unhex(t, text)), nil, 2); !errors.Is(err, want) {
			t.Errorf("%q: error = %v, want %v", text, err, want)
		}
	}
}

func TestPaths(t *testing.T) {
	for _, path := range []string{"/", "/a", "/a/b c", "/...", "/.a", "/é", "/\u00a0\ud7ff\uf900\uffef"} {
		if err := ValidatePath(path); err != nil {
			t.Errorf("%q: %v", path, err)
		}
		if got := JoinPath(SplitPath(path)); got != path {
			t.Errorf("%q split and joined is %q", path, got)
		}
	}
	for _, path := range []string{"", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\x00", "/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\uf8ff", "/\ufff0", "/😀", "/\xff"} {
		if ValidatePath(path) == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestNames(t *testing.T) {
	if got := ErrNoNode.Error() + ", " + Code(-999).Error() + ", " + OpGetData.String(); got != "NoNode, error -999, getData" || OK.Err() != nil {
		t.Errorf("names = %s; OK.Err() = %v", got, OK.Err())
	}
}

// FuzzDecode checks that whatever decodes survives being encoded and decoded again.
func FuzzDecode(f *testing.F) {
	for _, r := range requests {
		f.Add(r.Append(nil), int32(r.Op))
	}
	for _, r := range responses {
		f.Add(reply(r).AppendFrame(nil)[4:], int32(r.Op))
	}
	f.Fuzz(func(t *testing.T, frame []byte, op int32) {
		_, _ = new(ConnectRequest).Decode(frame), new(ConnectResponse).Decode(frame)
		var req, req2 Request
		if req.Decode(frame) == nil && (req2.Decode(req.Append(nil)) != nil || !reflect.DeepEqual(req, req2)) {
			t.Errorf("%+v became %+v", req, req2)
		}
		var resp, resp2 Response
		if Op(op) != OpError && resp.Decode(frame, Op(op)) == nil &&
			(resp2.Decode(reply(resp).AppendFrame(nil)[4:], Op(op)) != nil || !reflect.DeepEqual(resp, resp2)) {
			t.Errorf("%+v became %+v", resp, resp2)
		}
	})
}
