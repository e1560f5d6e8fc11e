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
		if r.leads() {
			r.govern()
		} else {
			r.office.leave()
		}
		r.Hurry() // which also sends a follower's news of sessions

		finished := r.disk.finished.Load()
		stalled := slow.observe(r.disk.started.Load() > finished, finished) >= stallLimit && r.leads() && r.voters() > 1
		if was := r.office.stalled.Swap(stalled); stalled && !was {
			r.log.Warn("standing down, because the disk has stalled")
			r.tasks.Go(r.nominate)
		}

		waited := stuck.observe(r.outbox.waiting())
		if waited > 0 && waited%time.Second == 0 {
			r.resend()
		}
		// A firewall may have forgotten the stream, which TCP takes minutes to notice.
		if conn := r.upstream.Load(); conn != nil && waited > 0 && waited%(patience/2) == 0 {
			conn.Close()
		}
		if max(waited, leaderless.observe(r.route.Load().leader == 0, 0)) >= patience && r.Serving() && !r.standalone() {
			r.log.Warn("dropping clients, because no leader is in reach")
			r.machine.mu.Lock()
			r.reset()
			r.machine.mu.Unlock()
		}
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
