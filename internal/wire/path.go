package wire

import (
	"errors"
	"fmt"
	"strings"
)

// ValidatePath returns nil if path may name a znode, and otherwise says why not.
func ValidatePath(path string) error {
	switch {
	case path == "/":
		return nil
	case !strings.HasPrefix(path, "/"):
		return errors.New("path must start with /")
	case strings.HasSuffix(path, "/"):
		return errors.New("path must not end with /")
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return fmt.Errorf("path must not have the segment %q", name)
		}
	}
	// ZooKeeper tests UTF-16 units, so it refuses all that needs a surrogate
	// pair. Invalid UTF-8 reads as U+FFFD, which is refused too.
	for _, r := range path {
		if r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			return fmt.Errorf("path must not have the character %U", r)
		}
	}
	return nil
}

// SplitPath returns the text before and after the last slash of path. The
// parent of a top-level node, and of the root itself, is "/".
func SplitPath(path string) (parent, name string) {
	i := strings.LastIndexByte(path, '/')
	if i <= 0 {
		return "/", path[i+1:]
	}
	return path[:i], path[i+1:]
}

// JoinPath returns the path of parent's child called name.
func JoinPath(parent, name string) string {
	if parent == "/" {
		return "/" + name
	}
	return parent + "/" + name
}
