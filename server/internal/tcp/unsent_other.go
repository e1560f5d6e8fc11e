//go:build unix && !linux

package tcp

func limitUnsent(uintptr) {}
