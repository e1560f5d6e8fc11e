//go:build race

package sim

// The race detector makes a schedule several times dearer.
func init() { *schedules /= 4 }
