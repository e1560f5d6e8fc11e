package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/test/internal/cluster"
)

// A jvm runs Curator.java. It starts at first use and lasts the whole run, so it stays warm.
type jvm struct {
	process *cluster.Process
	in      io.Writer
	out     *bufio.Reader
}

func (j *jvm) start() error {
	root, err := cluster.Root()
	if err != nil {
		return err
	}
	jars := []string{cluster.ClassPath, "/usr/share/java/curator-recipes.jar", "/usr/share/java/curator-x-discovery.jar"}
	cmd := exec.Command("java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-Djute.maxbuffer=16000000",
		"-cp", strings.Join(jars, ":"), filepath.Join(root, "test", "bench", "Curator.java"))
	cmd.Stderr = os.Stderr
	if j.in, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	j.out = bufio.NewReader(out)
	j.process, err = cluster.Spawn(cmd)
	return err
}

func (j *jvm) stop() {
	if j.process != nil {
		j.process.Kill()
	}
}

// curator runs a workload of Curator.java, with workers spread over clients.
func curator(workload string, clients, workers int) measure {
	return func(ctx context.Context, s *site) (float64, error) {
		j := s.java
		if j.process == nil {
			if err := j.start(); err != nil {
				return 0, err
			}
		}
		defer context.AfterFunc(ctx, j.stop)()
		fmt.Fprintln(j.in, workload, strings.Join(s.addrs, ","), s.root, clients, workers, s.period.Milliseconds(), s.shrink)
		answer, err := j.out.ReadString('\n')
		if err != nil {
			return 0, fmt.Errorf("the JVM has ended: %w", err)
		}
		return strconv.ParseFloat(strings.TrimSpace(answer), 64)
	}
}
