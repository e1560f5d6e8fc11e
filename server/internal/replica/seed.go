package replica

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// seedName is the file, in the format of a backup, that holds the first state
// of an ensemble until the ensemble has formed.
const seedName = "seed"

// Seed makes t the first state of the ensemble that dir's member will found.
// The directory must hold no data. Other members start empty, and get the
// state from this one.
func Seed(fsys vfs.FS, dir string, t *tree.Tree) error {
	if err := fsys.MkdirAll(dir); err != nil {
		return err
	}
	lock, err := fsys.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if used, err := HasData(fsys, dir); err != nil {
		return err
	} else if used {
		return fmt.Errorf("%s already holds paddock's data; name an empty data directory", dir)
	}
	return vfs.WriteAtomic(fsys, filepath.Join(dir, seedName), func(w io.Writer) error {
		_, err := t.Snapshot().WriteTo(w)
		return err
	})
}

// HasData reports whether a server has used dir, or it was seeded.
func HasData(fsys vfs.FS, dir string) (bool, error) {
	seeded, err := readSeed(fsys, dir, func(io.Reader) error { return nil })
	if seeded || err != nil {
		return seeded, err
	}
	return store.Exists(fsys, dir)
}

// readSeed passes the seed to read, and reports whether there is one.
func readSeed(fsys vfs.FS, dir string, read func(io.Reader) error) (bool, error) {
	name := filepath.Join(dir, seedName)
	f, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	if err := read(vfs.Reader(f)); err != nil {
		return true, fmt.Errorf("%s: %w; remove it, and import or restore again", name, err)
	}
	return true, nil
}

func seedHash(fsys vfs.FS, dir string) (string, error) {
	h := sha256.New()
	seeded, err := readSeed(fsys, dir, func(r io.Reader) error {
		_, err := io.Copy(h, r)
		return err
	})
	if !seeded {
		return "", err
	}
	return fmt.Sprintf("%x", h.Sum(nil)), err
}

func removeSeed(fsys vfs.FS, dir string) error {
	if err := fsys.Remove(filepath.Join(dir, seedName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeFirstState gives the founder a snapshot at entry 1 of term 1, with the
// membership and any seed. Raft then takes it to the others.
func (r *Replica) writeFirstState(members []member.Member) error {
	t := tree.New()
	if _, err := readSeed(r.cfg.FS, r.cfg.Dir, func(seed io.Reader) (err error) {
		t, err = tree.Read(seed)
		return err
	}); err != nil {
		return err
	}
	if !r.standalone() {
		t.SetConfig(0, configText(members))
	}
	return r.save(&image{Version: imageVersion, ledger: ledger{Index: 1, Term: 1, Members: members}, frozen: t.Snapshot()})
}

// Salvage writes a backup of a stopped member's data to w. It applies the whole
// log, since the member cannot know which of its last entries a majority had:
// the backup has every acknowledged write that reached this member, and may
// have some that were never acknowledged.
func Salvage(cfg Config, w io.Writer) error {
	if used, err := store.Exists(cfg.FS, cfg.Dir); err != nil {
		return err
	} else if !used {
		return fmt.Errorf("no server has kept data in %s", cfg.Dir)
	}
	r, err := open(cfg)
	if err != nil {
		return err
	}
	defer r.Close()
	r.listener = nobody{}
	if err := r.loadSnapshot(); err != nil {
		return err
	}
	for _, last := r.store.Log.Bounds(); r.machine.Index < last; {
		e, err := r.store.Log.Entry(r.machine.Index + 1)
		if err == nil {
			_, _, err = r.applyEntry(e)
		}
		if err != nil {
			return err
		}
	}
	_, err = r.machine.image().frozen.WriteTo(w)
	return err
}

// nobody is the Listener of a member that has no clients.
type nobody struct{}

func (nobody) Changed(*tree.Result)       {}
func (nobody) Flush()                     {}
func (nobody) Reset()                     {}
func (nobody) Active(ids []int64) []int64 { return ids }
