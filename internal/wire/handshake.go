package wire

// PasswordSize is the length of a session password. Clients depend on it.
const PasswordSize = 16

// A ConnectRequest is a client's first frame:
//
//	version:i32 lastZxidSeen:i64 timeoutMs:i32 sessionId:i64 password:buf (readOnly:bool)?
type ConnectRequest struct {
	LastZxidSeen  int64
	TimeoutMillis int32
	SessionID     int64 // 0 asks for a new session
	Password      []byte
	HasReadOnly   bool // whether the optional last byte is present
	ReadOnly      bool
}

// Decode reads r from the contents of a frame.
func (r *ConnectRequest) Decode(frame []byte) error {
	d := NewDecoder(frame)
	d.Int32()
	*r = ConnectRequest{LastZxidSeen: d.Int64(), TimeoutMillis: d.Int32(), SessionID: d.Int64(), Password: d.Buffer()}
	r.HasReadOnly = d.Len() > 0
	r.ReadOnly = r.HasReadOnly && d.Bool()
	return d.Err()
}

// AppendFrame appends r as a whole frame.
func (r *ConnectRequest) AppendFrame(b []byte) []byte {
	start := len(b)
	b = AppendInt64(AppendInt32(BeginFrame(b), 0), r.LastZxidSeen)
	b = AppendBuffer(AppendInt64(AppendInt32(b, r.TimeoutMillis), r.SessionID), r.Password)
	if r.HasReadOnly {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}

// A ConnectResponse is a server's first frame:
//
//	version:i32 timeoutMs:i32 sessionId:i64 password:buf (readOnly:bool)?
//
// A zero timeout and session id say that the session has expired.
type ConnectResponse struct {
	TimeoutMillis int32
	SessionID     int64
	Password      [PasswordSize]byte
	HasReadOnly   bool // must mirror the request's
	ReadOnly      bool
}

// Decode reads r from the contents of a frame.
func (r *ConnectResponse) Decode(frame []byte) error {
	d := NewDecoder(frame)
	d.Int32()
	*r = ConnectResponse{TimeoutMillis: d.Int32(), SessionID: d.Int64()}
	copy(r.Password[:], d.Buffer())
	r.HasReadOnly = d.Len() > 0
	r.ReadOnly = r.HasReadOnly && d.Bool()
	return d.Err()
}

// AppendFrame appends r as a whole frame.
func (r *ConnectResponse) AppendFrame(b []byte) []byte {
	start := len(b)
	b = AppendInt32(AppendInt32(BeginFrame(b), 0), r.TimeoutMillis)
	b = AppendBuffer(AppendInt64(b, r.SessionID), r.Password[:])
	if r.HasReadOnly {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}
