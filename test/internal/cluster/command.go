package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ClassPath holds Debian's ZooKeeper and what its manifest leaves out: a
// logger, and the part of Netty that TLS needs.
const ClassPath = zooKeeperJar + ":/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar"

// QuickJVM returns JVM flags that favour a quick start and a small heap.
func QuickJVM() []string {
	return []string{"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}
}

// Root returns the directory of the checkout that holds the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/paddock-zk/paddock").Output()
	if err != nil {
		return "", fmt.Errorf("find the paddock checkout from the working directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Binary returns the path of the paddock program: $PADDOCK_BINARY if that is
// set, else one built from this checkout at the first call.
func Binary() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	if bin := os.Getenv("PADDOCK_BINARY"); bin != "" {
		return bin, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	bin := filepath.Join(root, "dist", "test", "paddock")
	cmd := exec.Command("go", "build", "-o", bin, "./cmd/paddock")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build paddock: %w\n%s", err, out)
	}
	return bin, nil
})

// commandLine returns the program and arguments that run the member.
func (m *Member) commandLine() ([]string, error) {
	if m.opts.Kind == Paddock {
		bin, err := Binary()
		return []string{bin, "serve", "--config", m.Config}, err
	}
	if _, err := os.Stat(zooKeeperJar); err != nil {
		return nil, fmt.Errorf("%w; run: apt-get install zookeeper", err)
	}
	flags := m.opts.JVM
	if flags == nil {
		flags = QuickJVM()
	}
	argv := slices.Concat([]string{"java"}, flags)
	// ZooKeeper turns an unknown key K into the property zookeeper.K, which
	// misses the properties that have no such prefix.
	for key, value := range m.opts.Keys {
		switch group, _, _ := strings.Cut(key, "."); group {
		case "java", "jute", "readonlymode", "znode", "zookeeper":
			argv = append(argv, "-D"+key+"="+value)
		}
	}
	return append(argv,
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", ClassPath, "org.apache.zookeeper.server.quorum.QuorumPeerMain", m.Config), nil
}
