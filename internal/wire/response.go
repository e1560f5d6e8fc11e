package wire

// A Response is any reply after the handshake, or a notification. The wire does
// not carry the opcode, which decides which fields count.
type Response struct {
	Xid        int32
	Zxid       int64
	Err        Code
	Op         Op     // of the request; inside a multi, the entry's type
	Path       string // creates and sync
	Data       []byte // getData, reconfig and sasl
	Stat       Stat
	ACL        []ACL      // getACL
	Children   []string   // getChildren's names or getEphemerals' paths
	Count      int32      // getAllChildrenNumber
	Identities []Identity // whoAmI
	Ops        []Response // multi and multiRead
	Event      Event      // if Xid is XidEvent
}

// ReplyHeaderSize is the length of a reply's xid, zxid and error code.
const ReplyHeaderSize = 16

// stateConnected is the connection state that every notification reports.
const stateConnected = 3

// AppendReplyHeader appends a reply's header, without the frame's length.
func AppendReplyHeader(b []byte, xid int32, zxid int64, code Code) []byte {
	return AppendInt32(AppendInt64(AppendInt32(b, xid), zxid), int32(code))
}

// AppendReplyFrame appends a whole reply around a body that is already encoded.
func AppendReplyFrame(b []byte, xid int32, zxid int64, code Code, body []byte) []byte {
	return EndFrame(append(AppendReplyHeader(BeginFrame(b), xid, zxid, code), body...), len(b))
}

// AppendEventFrame appends a whole notification.
func AppendEventFrame(b []byte, zxid int64, e Event) []byte {
	start := len(b)
	b = AppendReplyHeader(BeginFrame(b), XidEvent, zxid, OK)
	b = AppendString(AppendInt32(AppendInt32(b, int32(e.Type)), stateConnected), e.Path)
	return EndFrame(b, start)
}

// Decode reads the contents of a frame as the reply to a request of type op, or
// as a notification if its xid says so. The error is about the encoding; the
// server's answer is r.Err. r.Data aliases frame, and the storage of r.Ops is reused.
func (r *Response) Decode(frame []byte, op Op) error {
	d := NewDecoder(frame)
	*r = Response{Xid: d.Int32(), Zxid: d.Int64(), Err: Code(d.Int32()), Op: op, Ops: r.Ops[:0]}
	switch {
	case r.Err != OK:
	case r.Xid == XidEvent:
		r.Event.Type = EventType(d.Int32())
		d.Int32()
		r.Event.Path = d.Text()
	default:
		r.decodeBody(d)
	}
	return d.Err()
}

func (r *Response) decodeBody(d *Decoder) {
	switch r.Op {
	case OpCreate, OpSync:
		r.Path = d.Text()
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		r.Path, r.Stat = d.Text(), d.Stat()
	case OpExists, OpSetData, OpSetACL:
		r.Stat = d.Stat()
	case OpGetData, OpReconfig:
		r.Data, r.Stat = d.Buffer(), d.Stat()
	case OpGetACL:
		r.ACL, r.Stat = d.ACL(), d.Stat()
	case OpGetChildren, OpGetEphemerals:
		r.Children = d.Strings()
	case OpGetChildren2:
		r.Children, r.Stat = d.Strings(), d.Stat()
	case OpGetAllChildrenNumber, OpAddWatch:
		r.Count = d.Int32()
	case OpSASL:
		r.Data = d.Buffer()
	case OpWhoAmI:
		r.Identities = d.Identities()
	case OpError:
		r.Err = Code(d.Int32())
	case OpMulti, OpMultiRead:
		for !d.failed {
			op, done, _ := d.multiHeader()
			if done {
				return
			}
			if op != OpError && !r.Op.holds(op) {
				d.fail()
				return
			}
			r.Ops = append(r.Ops, Response{Op: op})
			r.Ops[len(r.Ops)-1].decodeBody(d)
		}
	}
}

// MultiFailure returns the code of the op that made a multi fail, or OK, from
// the body of its reply. Either all entries are errors, or none is.
func MultiFailure(body []byte) Code {
	for d := NewDecoder(body); ; {
		op, done, _ := d.multiHeader()
		if d.failed {
			return ErrMarshalling
		} else if done || op != OpError {
			return OK
		} else if code := Code(d.Int32()); code != OK {
			return code
		}
	}
}
