package wal

import (
	"errors"
	"fmt"
)

// ErrDamaged matches the refusal of data that is damaged, missing or at odds
// with the rest.
var ErrDamaged = errors.New("stored data is damaged")

// Damaged returns an ErrDamaged that names the file, its fault and the remedy.
func Damaged(name, format string, args ...any) error {
	return fmt.Errorf("%w: %s %s; move this server's data and log directories aside, then let it "+
		"catch up from the rest of its ensemble or restore a backup", ErrDamaged, name, fmt.Sprintf(format, args...))
}

// UnknownVersion refuses a file in a format that this program cannot read.
func UnknownVersion(name string, version uint32) error {
	return Damaged(name, "has unknown format version %d, so run the newer paddock that wrote it, if one did", version)
}
