package front

import "time"

// A pace spaces out one connection's writes by what they cost the member, so
// that a flood leaves gaps in the log for others and time to deliver its
// events. Unlike a smaller window, it takes nothing from a client whose writes
// wait for a slow disk or network.
type pace struct {
	due time.Duration // when the writes so far are paid for; only the submitter uses it

	zxid        int64         // when the last write applied
	sharedUntil time.Duration // others have written lately
	events      time.Duration // a moving average of what a write's events cost
}

// applied learns from a write that arrived at the given time. c.mu is held.
func (p *pace) applied(zxid int64, events, arrived time.Duration) {
	if zxid > p.zxid+1 {
		p.sharedUntil = arrived + sharedTime
	}
	p.zxid = zxid
	p.events += (events - p.events) / 4
}

// spend charges for a write of size bytes. c.mu is held.
func (p *pace) spend(size int, now time.Duration) {
	p.due = max(p.due, now) + min(p.events, maxRest)
	if now < p.sharedUntil {
		p.due += writeCost + time.Duration(size)*writeByteCost
	}
}

// rest waits until c's earlier writes are paid for, unless they owe little.
func (c *conn) rest() {
	if owed := c.pace.due - c.front.now(); owed > minRest {
		c.flush()
		time.Sleep(owed)
	}
}
