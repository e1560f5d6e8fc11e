package replica

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/wire"
)

// batchBytes is the size at which a parcel, or an entry, takes no more.
const batchBytes = 512 << 10

// The outbox holds this member's proposals until they are applied.
type outbox struct {
	incarnation atomic.Uint64 // 0 until the parcelBegin is applied

	mu       sync.Mutex
	member   int
	nonce    uint64
	begun    bool     // the parcelBegin was sent
	due      bool     // the proposals that are not sent yet should be
	first    uint64   // the number of the oldest proposal
	waiters  []Waiter // one per proposal, oldest first
	commands []byte   // their commands, each after its length
	sent     int      // how many of them were sent
	sentSize int      // and their share of commands
	progress uint64   // rises when anything is applied
}

// restart forgets all proposals and asks for a new incarnation.
func (o *outbox) restart(member int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.incarnation.Store(0)
	o.member, o.nonce, o.begun = member, rand.Uint64(), false
	o.first, o.waiters, o.commands, o.sent, o.sentSize = 0, nil, nil, 0, 0
}

// begin takes up the incarnation that nonce was given, if it is the one asked for.
func (o *outbox) begin(nonce, incarnation uint64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if nonce != o.nonce || o.incarnation.Load() != 0 {
		return false
	}
	o.incarnation.Store(incarnation)
	o.progress++
	return true
}

func (o *outbox) add(cmd []byte, w Waiter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiters = append(o.waiters, w)
	o.commands = append(wire.AppendInt32(o.commands, int32(len(cmd))), cmd...)
}

func (o *outbox) hurry() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.due = o.sent < len(o.waiters)
}

// take appends a parcel of what has not been sent yet, if that is due and not
// too much is on its way.
func (o *outbox) take(b []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	incarnation := o.incarnation.Load()
	switch {
	case incarnation == 0 && !o.begun:
		o.begun = true
		return (&parcel{kind: parcelBegin, member: o.member, stamp: o.nonce}).append(b)
	case incarnation == 0 || !o.due || o.sent == len(o.waiters) || o.sentSize >= 4*batchBytes:
		return b
	}
	first, from := o.first+uint64(o.sent), o.sentSize
	for ; o.sent < len(o.waiters) && o.sentSize-from < batchBytes; o.sent++ {
		o.sentSize += o.sizeAt(o.sentSize)
	}
	o.due = o.sent < len(o.waiters)
	p := parcel{parcelProposals, o.member, incarnation, first, o.commands[from:o.sentSize]}
	return p.append(b)
}

func (o *outbox) sizeAt(offset int) int { return 4 + int(binary.BigEndian.Uint32(o.commands[offset:])) }

// rewind makes take start again from the oldest proposal.
func (o *outbox) rewind() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.begun, o.due, o.sent, o.sentSize = false, len(o.waiters) > 0, 0, 0
}

// pop removes the oldest proposal, which has been applied.
func (o *outbox) pop() Waiter {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiters) == 0 {
		return nil
	}
	w, size := o.waiters[0], o.sizeAt(0)
	o.waiters[0] = nil
	o.waiters, o.commands = o.waiters[1:], o.commands[size:]
	o.sent, o.sentSize = max(o.sent-1, 0), max(o.sentSize-size, 0)
	o.first++
	o.progress++
	return w
}

// waiting reports whether anything is not applied yet, and a number that
// changes whenever something is.
func (o *outbox) waiting() (waits bool, progress uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiters) > 0 || o.incarnation.Load() == 0, o.progress
}
