package wire

import "io"

// EndSession resumes a session on a new connection and closes it, which deletes
// its ephemeral nodes. A session that has already ended is no error.
func EndSession(conn io.ReadWriter, session ConnectResponse) error {
	hello := ConnectRequest{TimeoutMillis: session.TimeoutMillis, SessionID: session.SessionID, Password: session.Password[:]}
	exchange := func(request []byte) ([]byte, error) {
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		return ReadFrame(conn, nil, MaxFrame)
	}
	frame, err := exchange(hello.AppendFrame(nil))
	if err != nil {
		return err
	}
	if err := session.Decode(frame); err != nil || session.SessionID == 0 {
		return err
	}
	if frame, err = exchange((&Request{Xid: 1, Op: OpCloseSession}).AppendFrame(nil)); err != nil {
		return err
	}
	var reply Response
	if err := reply.Decode(frame, OpCloseSession); err != nil || reply.Err == ErrSessionExpired {
		return err
	}
	return reply.Err.Err()
}
