package server

import (
	"io"

	"github.com/paddock-zk/paddock/server/internal/replica"
)

// Salvage writes a backup of the data of a server that is not running. It is
// the way back when a majority of an ensemble is gone for good: salvage the
// survivor that is furthest ahead, and Restore that. The backup lacks any write
// that never reached this member, and may hold some that were not acknowledged.
func Salvage(cfg Config, w io.Writer) error {
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	return replica.Salvage(replica.Config{FS: cfg.Host.FS, Dir: cfg.DataDir, LogDir: cfg.LogDir}, w)
}
