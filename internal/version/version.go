// Package version tells which release of paddock a program was built from.
package version

import "runtime/debug"

const module = "github.com/paddock-zk/paddock"

// release is set by the linker in release archives.
var release string

// String returns the release, else the module's version as the go command
// recorded it, else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
