package wire

// The requests with which paddock's client keeps its session alive. They are
// standard, and chosen so that no other call of the client looks like them.
var (
	// WriteProbe commits through the quorum and changes nothing.
	WriteProbe = Request{Op: OpMulti, Ops: []Request{{Op: OpCheck, Path: "/zookeeper", Version: AnyVersion}}}
	// IdleProbe reaches the leader. It costs ZooKeeper no write, and paddock
	// answers it at leisure, so that many share one.
	IdleProbe = Request{Op: OpSync, Path: "/zookeeper"}
)

// ReceiptMarker ends the name of a node that only shows whether a transaction was applied.
const ReceiptMarker = "receipt"
