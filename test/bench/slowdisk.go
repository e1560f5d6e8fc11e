package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/paddock-zk/paddock/test/internal/cluster"
)

// slowDisk returns the start of a command line that adds a millisecond to each
// sync. Go does not go through libc, so paddock needs strace. ZooKeeper gets a
// preloaded library, because strace would slow all of the JVM's threads.
func slowDisk(kind cluster.Kind) ([]string, error) {
	if kind == cluster.Paddock {
		return []string{"strace", "-D", "-f", "--seccomp-bpf", "-qq", "-o", os.DevNull,
			"-e", "trace=fsync,fdatasync,io_submit", "-e", "inject=fsync,fdatasync,io_submit:delay_enter=1000"}, nil
	}
	root, err := cluster.Root()
	if err != nil {
		return nil, err
	}
	library := filepath.Join(root, "dist", "test", "slowsync.so")
	if err := os.MkdirAll(filepath.Dir(library), 0o755); err != nil {
		return nil, err
	}
	source := filepath.Join(root, "test", "bench", "testdata", "slowsync.c")
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-o", library, source).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile %s: %w\n%s", source, err, out)
	}
	return []string{"env", "LD_PRELOAD=" + library}, nil
}
