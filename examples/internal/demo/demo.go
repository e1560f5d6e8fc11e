// Package demo gives the example programs a server to talk to.
package demo

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/paddock-zk/paddock/server"
)

// Run calls f with the connection string in PADDOCK_SERVERS or, if that is not
// set, with that of an embedded server. It exits if f fails or takes a minute.
func Run(f func(ctx context.Context, servers string) error) {
	if servers := os.Getenv("PADDOCK_SERVERS"); servers != "" {
		exitOnFailure(func(ctx context.Context) error { return f(ctx, servers) })
		return
	}
	RunEnsemble(1, func(ctx context.Context, e server.Ensemble) error { return f(ctx, e.Addr()) })
}

// RunEnsemble is Run with n embedded servers, whose data is thrown away.
func RunEnsemble(n int, f func(context.Context, server.Ensemble) error) {
	exitOnFailure(func(ctx context.Context) error {
		dir, err := os.MkdirTemp("", "paddock-example")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		e, err := server.StartEnsemble(ctx, n, server.Config{
			DataDir: dir, Addr: "127.0.0.1:0", HTTPAddr: server.Off, MinSessionTimeout: time.Second,
		})
		if err != nil {
			return err
		}
		return errors.Join(f(ctx, e), e.Close())
	})
}

func exitOnFailure(f func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := f(ctx)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}
