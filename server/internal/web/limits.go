package web

import "time"

// The limits that are not in Config. docs/limits.md lists them for users.
const (
	maxHeaderBytes = 32 << 10 // the URL included
	headerTime     = 10 * time.Second
	requestTime    = 30 * time.Second // for the headers and the body
	idleTime       = 2 * time.Minute

	// A client must take writeStep bytes of a reply in stallTime.
	writeStep = 256 << 10
	stallTime = 30 * time.Second

	// A body counts against maxTotalBodies with each full bodyStep of it.
	bodyStep       = 64 << 10
	maxTotalBodies = 256 << 20

	// Replies to reads that are over bodyStep count against maxTotalReplies until they are sent.
	maxTotalReplies = 512 << 20

	// jsonGrowth times Config.MaxFrame bounds a JSON body, which leaves room for base64 and keys.
	jsonGrowth = 2

	// keepAliveTime is the longest silence on a watch, so that either end notices a dead one.
	keepAliveTime = 15 * time.Second

	maxListedSessions = 1000
	maxParentTries    = 16
	maxProfileTime    = 10 * time.Minute
)
