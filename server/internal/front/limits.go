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

	// Requests over largeFrame that are arriving share budgetBytes, and so do such
	// replies that are leaving. While others wait for a share, a connection whose
	// frame does not move by stepBytes in stallTime is dropped.
	largeFrame  = 64 << 10
	budgetBytes = 64 << 20
	stepBytes   = 128 << 10
	stallTime   = 2 * time.Second
	// maxReplyLoan keeps a few slow readers of huge replies from taking all the budget.
	maxReplyLoan = budgetBytes / 32

	// A connection's writes are spaced out by what they cost. Their events always
	// count, and they themselves for sharedTime after another client has written.
	writeCost     = 4 * time.Microsecond
	writeByteCost = 8 * time.Nanosecond
	eventCost     = 100 * time.Nanosecond
	eventByteCost = time.Nanosecond
	sharedTime    = 100 * time.Millisecond
	// A connection rests once it owes minRest. One write's events cost at most maxRest.
	minRest = time.Millisecond
	maxRest = 100 * time.Millisecond

	// A connection is not read while it has this much in flight.
	maxRequests     = 1024
	maxRequestBytes = 1 << 20
	// While all together have maxRequests writes in flight, each may have fairWrites.
	fairWrites = 32
	// While all together have this much in flight, each may have one request.
	maxTotalRequests     = 1 << 16
	maxTotalRequestBytes = 64 << 20

	// A connection with more than pauseUnsent bytes unsent is not read. What it
	// has asked for already, and its events, can add to them: it is dropped above
	// maxUnsent, or if they grow while all together hold over maxTotalUnsent.
	pauseUnsent    = 256 << 10
	maxUnsent      = 64 << 20
	maxTotalUnsent = 512 << 20
	// An event longer than shortEvent is stored once, however many wait for it.
	shortEvent = 1 << 10

	maxWatches      = 1 << 20
	maxTotalWatches = 1 << 22

	// Identities travel with every write, so they are kept few and short.
	maxIdentities    = 32
	maxIdentityBytes = 1 << 10
)
