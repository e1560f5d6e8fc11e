package replica

import "time"

// supervise does what the member does by the clock, until it stops.
func (r *Replica) supervise() {
	var (
		ticker                  = time.NewTicker(tick)
		active                  []int64
		leaderless, stuck, slow lapse
	)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.ctx.Done():
			return
		}
		active = r.listener.Active(active[:0])
		r.office.note(active)
		now := r.view.Load()
		if now.leader == r.cfg.ID {
			r.govern(now.term)
		} else {
			r.office.leave()
		}

		steps := r.diskSteps.Load()
		if stalled := slow.observe(steps%2 == 1, steps); stalled > 0 && stalled%stallLimit == 0 && r.leads() {
			r.log.Warn("the disk has stalled, so another member is asked to lead")
			r.tasks.Go(r.handOver)
		}

		waited := stuck.observe(r.outbox.waiting())
		if waited > 0 && waited%time.Second == 0 {
			r.outbox.rewind()
		}
		if max(waited, leaderless.observe(now.leader == 0, 0)) >= patience && r.Serving() && !r.standalone() {
			r.log.Warn("dropping clients, because no leader is in reach")
			r.machine.mu.Lock()
			r.reset()
			r.machine.mu.Unlock()
		}
		r.locked(r.report)
		r.Hurry()
	}
}

// A lapse measures how long something has been waiting without progress. It
// counts ticks, so time for which this process was paused does not count.
type lapse struct {
	progress uint64
	waited   time.Duration
}

func (l *lapse) observe(waiting bool, progress uint64) time.Duration {
	if l.waited += tick; !waiting || progress != l.progress {
		l.waited, l.progress = 0, progress
	}
	return l.waited
}
