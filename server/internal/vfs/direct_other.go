//go:build !linux

package vfs

func withDirectCommits(f osFile) File { return f }
