package web

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// setStat puts s, and the ETag of the node's data, in a reply's headers.
func setStat(h http.Header, s wire.Stat) {
	set := func(name string, value int64) { h[name] = []string{strconv.FormatInt(value, 10)} }
	set("Paddock-Czxid", s.Czxid)
	set("Paddock-Mzxid", s.Mzxid)
	set("Paddock-Pzxid", s.Pzxid)
	set("Paddock-Ctime", s.Ctime)
	set("Paddock-Mtime", s.Mtime)
	set("Paddock-Version", int64(s.Version))
	set("Paddock-Cversion", int64(s.Cversion))
	set("Paddock-Aversion", int64(s.Aversion))
	set("Paddock-Ephemeral-Owner", s.EphemeralOwner)
	set("Paddock-Data-Length", int64(s.DataLength))
	set("Paddock-Num-Children", int64(s.NumChildren))
	h.Set("ETag", dataTag(s).String())
}

// A tag names one state of a node's data or ACL. The version alone would not,
// since a node that is made again starts at version 0 again.
type tag struct {
	czxid   int64
	kind    byte // 'v' for data and 'a' for the ACL, whose versions are counted apart
	version int32
}

var anyTag = tag{czxid: tree.AnyCzxid, version: wire.AnyVersion}

func dataTag(s wire.Stat) tag { return tag{s.Czxid, 'v', s.Version} }
func aclTag(s wire.Stat) tag  { return tag{s.Czxid, 'a', s.Aversion} }

func (t tag) String() string { return fmt.Sprintf(`"%d%c%d"`, t.czxid, t.kind, t.version) }

// parseTag reads a tag of the given kind. Shells strip quotes, so they are optional.
func parseTag(text string, kind byte) (tag, error) {
	before, after, _ := strings.Cut(strings.Trim(text, `"`), string(kind))
	czxid, czxidErr := strconv.ParseUint(before, 10, 63)
	version, versionErr := strconv.ParseInt(after, 10, 32)
	if czxidErr != nil || versionErr != nil {
		return tag{}, invalid("%q is not one ETag of this resource", text)
	}
	return tag{int64(czxid), kind, int32(version)}, nil
}

// ifMatch returns the tag that a write requires. A condition that cannot be
// honoured is an error, because the write would otherwise go ahead without it.
func (c *call) ifMatch(kind byte) (tag, error) {
	h := c.r.Header
	if h["If-None-Match"] != nil || h["If-Unmodified-Since"] != nil {
		return tag{}, invalid("If-Match is the only condition on a write; POST creates a node only if it is missing")
	}
	if text := strings.Join(h["If-Match"], ", "); h["If-Match"] != nil && text != "*" {
		return parseTag(text, kind)
	}
	return anyTag, nil
}
