package wire

// A Request is any request after the handshake. Its Op decides which other fields count.
type Request struct {
	Xid       int32
	Op        Op
	Path      string     // also getEphemerals' prefix
	Data      []byte     // node data, an auth credential or a SASL token
	ACL       []ACL      // creates and setACL
	Mode      CreateMode // creates
	Version   int32      // delete, setData, setACL and check
	TTL       int64      // createTTL, in milliseconds
	Watch     bool       // exists, getData and getChildren
	WatchType int32      // addWatch, checkWatches and removeWatches
	Scheme    string     // auth
	Ops       []Request  // multi and multiRead
	Watches   *Watches   // setWatches
	Reconfig  *Reconfig  // reconfig
}

// Watches lists the watches that a client restores after reconnecting.
type Watches struct {
	SinceZxid             int64
	Data, Exist, Child    []string
	Persistent, Recursive []string // setWatches2 only
}

// A Reconfig asks for a change of membership. Each list is comma-separated,
// and an empty one travels as null.
type Reconfig struct {
	Joining, Leaving, NewMembers string
	FromVersion                  int64
}

// RequestHeaderSize is the length of a request's xid and opcode.
const RequestHeaderSize = 8

// Decode reads r from the contents of a frame, ignoring extra bytes. The error
// is ErrUnimplemented for an unknown opcode, which includes a check outside a
// multi, and ErrMarshalling for anything malformed. Xid and Op are set even
// then. r.Data aliases frame, and the storage of r.Ops is reused.
func (r *Request) Decode(frame []byte) error {
	d := NewDecoder(frame)
	*r = Request{Xid: d.Int32(), Op: Op(d.Int32()), Ops: r.Ops[:0]}
	switch {
	case d.failed:
	case r.Op == OpMulti || r.Op == OpMultiRead:
		r.decodeMulti(d)
	case r.Op == OpCheck || !r.decodeBody(d):
		return ErrUnimplemented
	}
	return d.Err()
}

func (r *Request) decodeMulti(d *Decoder) {
	for !d.failed {
		op, done, _ := d.multiHeader()
		if done {
			return
		}
		if !r.Op.holds(op) {
			d.fail()
			return
		}
		r.Ops = append(r.Ops, Request{Op: op})
		r.Ops[len(r.Ops)-1].decodeBody(d)
	}
}

// holds reports whether a multi or multiRead may contain inner.
func (op Op) holds(inner Op) bool {
	if op == OpMultiRead {
		return inner == OpGetData || inner == OpGetChildren
	}
	return inner.IsCreate() || inner == OpDelete || inner == OpSetData || inner == OpCheck
}

// decodeBody reads the body of anything but a multi, and reports whether r.Op is known.
func (r *Request) decodeBody(d *Decoder) bool {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		r.Path, r.Data, r.ACL, r.Mode = d.Text(), d.Buffer(), d.ACL(), CreateMode(d.Int32())
		if r.Op == OpCreateTTL {
			r.TTL = d.Int64()
		}
	case OpDelete, OpCheck:
		r.Path, r.Version = d.Text(), d.Int32()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		r.Path, r.Watch = d.Text(), d.Bool()
	case OpSetData:
		r.Path, r.Data, r.Version = d.Text(), d.Buffer(), d.Int32()
	case OpSetACL:
		r.Path, r.ACL, r.Version = d.Text(), d.ACL(), d.Int32()
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		r.Path = d.Text()
	case OpCheckWatches, OpRemoveWatches, OpAddWatch:
		r.Path, r.WatchType = d.Text(), d.Int32()
	case OpSetWatches, OpSetWatches2:
		r.Watches = &Watches{SinceZxid: d.Int64(), Data: d.Strings(), Exist: d.Strings(), Child: d.Strings()}
		if r.Op == OpSetWatches2 {
			r.Watches.Persistent, r.Watches.Recursive = d.Strings(), d.Strings()
		}
	case OpReconfig:
		r.Reconfig = &Reconfig{d.Text(), d.Text(), d.Text(), d.Int64()}
	case OpAuth:
		d.Int32()
		r.Scheme, r.Data = d.Text(), d.Buffer()
	case OpSASL:
		r.Data = d.Buffer()
	case OpPing, OpWhoAmI, OpCloseSession:
	default:
		return false
	}
	return true
}

// AppendFrame appends r as a whole frame.
func (r *Request) AppendFrame(b []byte) []byte { return EndFrame(r.Append(BeginFrame(b)), len(b)) }

// Append appends what Decode reads: r with its header but no length.
func (r *Request) Append(b []byte) []byte {
	return r.appendBody(AppendInt32(AppendInt32(b, r.Xid), int32(r.Op)))
}

func (r *Request) appendBody(b []byte) []byte {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		b = AppendInt32(AppendACL(AppendBuffer(AppendString(b, r.Path), r.Data), r.ACL), int32(r.Mode))
		if r.Op == OpCreateTTL {
			b = AppendInt64(b, r.TTL)
		}
	case OpDelete, OpCheck:
		b = AppendInt32(AppendString(b, r.Path), r.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		b = AppendBool(AppendString(b, r.Path), r.Watch)
	case OpSetData:
		b = AppendInt32(AppendBuffer(AppendString(b, r.Path), r.Data), r.Version)
	case OpSetACL:
		b = AppendInt32(AppendACL(AppendString(b, r.Path), r.ACL), r.Version)
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		b = AppendString(b, r.Path)
	case OpCheckWatches, OpRemoveWatches, OpAddWatch:
		b = AppendInt32(AppendString(b, r.Path), r.WatchType)
	case OpSetWatches, OpSetWatches2:
		w := r.Watches
		b = AppendStrings(AppendStrings(AppendStrings(AppendInt64(b, w.SinceZxid), w.Data), w.Exist), w.Child)
		if r.Op == OpSetWatches2 {
			b = AppendStrings(AppendStrings(b, w.Persistent), w.Recursive)
		}
	case OpReconfig:
		for _, list := range []string{r.Reconfig.Joining, r.Reconfig.Leaving, r.Reconfig.NewMembers} {
			b = AppendBuffer(b, append([]byte(nil), list...))
		}
		b = AppendInt64(b, r.Reconfig.FromVersion)
	case OpAuth:
		b = AppendBuffer(AppendString(AppendInt32(b, 0), r.Scheme), r.Data)
	case OpSASL:
		b = AppendBuffer(b, r.Data)
	case OpMulti, OpMultiRead:
		for i := range r.Ops {
			b = r.Ops[i].appendBody(appendMultiHeader(b, r.Ops[i].Op, false, -1))
		}
		b = AppendMultiEnd(b)
	}
	return b
}
