package front

import "time"

// The limits that are not in Config. docs/limits.md lists them for users.
const (
	// handshakeTime is how long a connection may take to get a session, TLS included.
	handshakeTime = 10 * time.Second
	// lingerTime is how long a client has to read the last reply before the close.
	lingerTime = 5 * time.Second

	// maxHandshake is the largest first frame. A real one has 45 bytes.
	maxHandshake = 1 << 10

	// maxTotalInput bounds the buffers of all large frames that are arriving. The
	// connection that would pass it is dropped.
	maxTotalInput = 512 << 20

	// A connection is not read while it has this much in flight.
	maxRequests     = 1024
	maxRequestBytes = 1 << 20
	// While all together have this much in flight, each may have one request.
	maxTotalRequests     = 1 << 16
	maxTotalRequestBytes = 64 << 20

	// A connection with more than pauseUnsent bytes unsent is not read. What it
	// has asked for already, and its events, can add to them: it is dropped above
	// maxUnsent, or if they grow while all paused connections hold over maxTotalUnsent.
	pauseUnsent    = 256 << 10
	maxUnsent      = 64 << 20
	maxTotalUnsent = 512 << 20

	maxWatches      = 1 << 20
	maxTotalWatches = 1 << 22

	// Identities travel with every write, so they are kept few and short.
	maxIdentities    = 32
	maxIdentityBytes = 1 << 10
)
