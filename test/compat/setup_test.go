package compat

import (
	"crypto/sha1"
	"encoding/base64"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var subjectFlag = flag.String("subject", string(cluster.Paddock), "the server under test: paddock or zookeeper")

const superCredential = "super:secret"

type keys = map[string]string

func subject() cluster.Kind { return cluster.Kind(*subjectFlag) }

// options returns a cluster's options, with the settings that all tests share.
func options(kind cluster.Kind, size int, extra keys) cluster.Options {
	all := keys{
		"extendedTypesEnabled":                     "true",
		"DigestAuthenticationProvider.superDigest": digest(superCredential),
		"znode.container.checkIntervalMs":          "3600000", // no sweep comes between two requests
		"maxSessionTimeout":                        "600000",
	}
	if kind == cluster.ZooKeeper {
		all["forceSync"], all["preAllocSize"] = "no", "1024"
	}
	maps.Copy(all, extra)
	return cluster.Options{Kind: kind, Size: size, Keys: all}
}

func start(t *testing.T, kind cluster.Kind, size int, extra keys) *cluster.Cluster {
	t.Helper()
	return cluster.StartT(t, options(kind, size, extra))
}

// digest returns the id that a user:password credential proves.
func digest(credential string) string {
	user, _, _ := strings.Cut(credential, ":")
	sum := sha1.Sum([]byte(credential))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func auth(credential string) wire.Request {
	return wire.Request{Op: wire.OpAuth, Scheme: "digest", Data: []byte(credential)}
}

func multi(ops ...wire.Request) wire.Request { return wire.Request{Op: wire.OpMulti, Ops: ops} }

// eventually polls a condition of another process until it holds.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := testkit.Bounded(t); !holds(); {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// dial opens a session whose socket is closed when the test ends.
func dial(t *testing.T, addr string) *raw.Conn {
	t.Helper()
	c, err := raw.Dial(testkit.Bounded(t), addr, raw.Session{Timeout: 10 * time.Minute})
	testkit.Must(t, err)
	c.Patience = testkit.Patience
	t.Cleanup(func() { c.Close() })
	return c
}

// do sends requests that must succeed, and returns the last reply.
func do(t *testing.T, c *raw.Conn, reqs ...wire.Request) (resp wire.Response) {
	t.Helper()
	for _, req := range reqs {
		var err error
		if resp, err = c.Do(req); err != nil {
			t.Fatalf("%s: %v", describe(req), err)
		}
	}
	return resp
}

// tempFile writes a file that lasts as long as the test, and returns its path.
func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
