package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/paddock-zk/paddock/test/internal/cluster"
)

// slowDisk builds a program that runs a command with a millisecond added to each sync.
var slowDisk = sync.OnceValues(func() (string, error) {
	root, err := cluster.Root()
	if err != nil {
		return "", err
	}
	program := filepath.Join(root, "dist", "test", "slowdisk")
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	source := filepath.Join(root, "test", "bench", "testdata", "slowdisk.c")
	if out, err := exec.Command("gcc", "-pthread", "-o", program, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("compile %s: %w\n%s", source, err, out)
	}
	return program, nil
})
