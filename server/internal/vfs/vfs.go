// Package vfs is the small file system that the server stores its state on:
// the operating system's, or in tests that of package memfs.
package vfs

import (
	"errors"
	"io"
	"math"
	"path/filepath"
)

// TempSuffix ends the name of a file that is not yet complete.
const TempSuffix = ".tmp"

// Block is the unit of File.Commit.
const Block = 4096

// ErrLocked reports that a directory's lock is taken.
var ErrLocked = errors.New("in use by another server")

// FS is a file system. It is safe for concurrent use. Creating, renaming and
// removing a file are durable only after SyncDir. A missing file or directory
// gives an error that matches fs.ErrNotExist.
type FS interface {
	// Create opens an empty file that only its owner may use, emptying any
	// file of that name.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// Edit opens a file for reading and writing.
	Edit(name string) (File, error)
	// Rename atomically renames a file within its directory, replacing any
	// file of the new name.
	Rename(from, to string) error
	// Remove removes a file. On Windows it fails while the file is open.
	Remove(name string) error
	// List returns the sorted names of a directory's files and directories.
	List(dir string) ([]string, error)
	// MkdirAll durably creates a directory and its missing parents.
	MkdirAll(dir string) error
	// SyncDir makes a directory's entries durable.
	SyncDir(dir string) error
	// Lock claims a directory until the result is closed or the process ends.
	// It fails at once with ErrLocked if the directory is claimed.
	Lock(dir string) (io.Closer, error)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length.
	Size() (int64, error)
	// Truncate shortens the file.
	Truncate(size int64) error
	// Sync makes the file's contents and length durable.
	Sync() error
	// Commit durably writes whole blocks at a multiple of Block. Earlier
	// changes to the file must have been synced.
	Commit(blocks []byte, off int64) error
}

// Reader reads f from its start.
func Reader(f File) io.Reader { return io.NewSectionReader(f, 0, math.MaxInt64) }

// ReadFile returns a file's contents.
func ReadFile(fs FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(Reader(f))
}

// WriteAtomic durably replaces a file with what write produces. A crash leaves
// either the old contents or the new. The writer is not buffered, and calls for
// one name must not overlap.
func WriteAtomic(fs FS, name string, write func(io.Writer) error) error {
	temp := name + TempSuffix
	f, err := fs.Create(temp)
	if err != nil {
		return err
	}
	if err := write(io.NewOffsetWriter(f, 0)); err != nil {
		Discard(fs, f, temp)
		return err
	}
	return Publish(fs, f, temp, name)
}

// Publish syncs and closes f, which is named temp, and durably renames it.
// It leaves no file named temp behind.
func Publish(fs FS, f File, temp, name string) error {
	err := f.Sync()
	if err == nil {
		err = f.Close()
	}
	if err == nil {
		err = fs.Rename(temp, name)
	}
	if err != nil {
		Discard(fs, f, temp)
		return err
	}
	return fs.SyncDir(filepath.Dir(name))
}

// Discard closes and removes an unfinished file. A failure only wastes space,
// so it is not reported.
func Discard(fs FS, f File, name string) {
	_ = f.Close()
	_ = fs.Remove(name)
}
