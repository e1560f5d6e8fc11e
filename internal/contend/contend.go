// Package contend spreads out writers that race for the same node.
package contend

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	freeLosses = 2  // a small race is over sooner without a pause
	doublings  = 10 // so the longest pause is about a second
)

// Pause is for a caller that has lost this many races in a row. It waits for a
// random time whose limit doubles with each loss, or until ctx ends. If all tried
// again at once, n rivals would send n²/2 writes to get n through.
func Pause(ctx context.Context, losses int) {
	if losses > freeLosses {
		select {
		case <-time.After(rand.N(time.Millisecond << min(losses-freeLosses, doublings))):
		case <-ctx.Done():
		}
	}
}
