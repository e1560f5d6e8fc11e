package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// signalled is the cause of a context that a signal ended.
type signalled struct{ syscall.Signal }

func (s signalled) Error() string { return s.String() }

// signalContext returns a context that ends at the first signal to stop. After
// that, Ctrl-C ends the process at once.
func signalContext() context.Context {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(signalled{(<-signals).(syscall.Signal)})
		signal.Reset(os.Interrupt)
	}()
	return ctx
}

// stopSignal returns the signal that ended ctx, and SIGTERM if none did.
func stopSignal(ctx context.Context) syscall.Signal {
	if s, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
		return s.Signal
	}
	return syscall.SIGTERM
}
