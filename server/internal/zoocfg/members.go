package zoocfg

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/member"
)

// Members returns the server.N lines, in order of id.
func (f *File) Members() []member.Member {
	var members []member.Member
	for _, key := range f.Keys("server.") {
		m, err := member.ParseLine(key + "=" + f.Text(key))
		if err != nil {
			f.fail(err)
			return nil
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// MyID returns the number in dataDir's myid file.
func (f *File) MyID(dataDir string) int {
	const purpose = "it must hold only the N of this server's server.N line"
	path := filepath.Join(dataDir, "myid")
	text, err := readText(path)
	if err != nil {
		f.Failf("myid", "%w: %s", err, purpose)
		return 0
	}
	id, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		f.Failf("myid", "%s holds %.40q: %s", path, text, purpose)
	}
	return id
}
