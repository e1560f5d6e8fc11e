package zkdata

import (
	"bytes"
	"fmt"

	"github.com/paddock-zk/paddock/internal/wire"
)

// Types of transaction that are not also requests.
const (
	opCreateSession   wire.Op = -10
	opDeleteContainer wire.Op = 20
)

type txn struct{ session, zxid, time int64 }

// applyRecord applies a log record, unless s has passed it already:
//
//	session:i64 xid:i32 zxid:i64 time:i64 type:i32 body (digestVersion:i32 digest:i64)?
func (s *state) applyRecord(payload []byte) (applied bool, err error) {
	d := wire.NewDecoder(payload)
	session, _ := d.Int64(), d.Int32()
	t := txn{session: session, zxid: d.Int64(), time: d.Int64()}
	op := wire.Op(d.Int32())
	if d.Err() == nil && t.zxid <= s.zxid {
		return false, nil
	}
	// The low half of a zxid counts from 1 in each epoch.
	if t.zxid != s.zxid+1 && uint32(t.zxid) != 1 {
		s.gap = fmt.Sprintf("zxid %#x follows %#x", t.zxid, s.zxid)
	}
	if op == wire.OpMulti {
		err = s.applyMulti(t, d)
	} else {
		err = s.apply(t, op, d)
	}
	if err != nil {
		return false, fmt.Errorf("transaction %#x: %w", t.zxid, err)
	}
	s.zxid = t.zxid
	if op != wire.OpError { // which changes nothing, and has no digest
		s.digest = decodeDigest(d)
	}
	return true, nil
}

func (s *state) applyMulti(t txn, d *wire.Decoder) error {
	// A multi that failed is logged with the real bodies of the entries before the failure.
	scan, failed := *d, false
	for range d.Count(8) {
		failed = wire.Op(d.Int32()) == wire.OpError || failed
		d.Buffer()
	}
	if failed || d.Err() != nil {
		return d.Err()
	}
	for range scan.Count(8) {
		if err := s.apply(t, wire.Op(scan.Int32()), wire.NewDecoder(scan.Buffer())); err != nil {
			return err
		}
	}
	return nil
}

// apply checks no versions and no children, since a fuzzy snapshot may be ahead of t.
func (s *state) apply(t txn, op wire.Op, d *wire.Decoder) error {
	switch op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		s.create(t, op, d)
	case wire.OpDelete, opDeleteContainer:
		s.delete(d.Text(), t.zxid)
	case wire.OpSetData, wire.OpReconfig:
		if n, data, version := s.nodes[d.Text()], d.Buffer(), d.Int32(); n != nil {
			n.data, n.version, n.mzxid, n.mtime = bytes.Clone(data), version, t.zxid, t.time
		}
	case wire.OpSetACL:
		if n, acl, aversion := s.nodes[d.Text()], d.ACL(), d.Int32(); n != nil {
			n.acl, n.aversion = acl, aversion
		}
	case opCreateSession:
		d.Int32() // the timeout
		s.sessions[t.session] = true
	case wire.OpCloseSession:
		s.closeSession(t, d)
	case wire.OpCheck, wire.OpError:
	default:
		return fmt.Errorf("unknown type %d", op)
	}
	return d.Err()
}

func (s *state) create(t txn, op wire.Op, d *wire.Decoder) {
	path := d.Text()
	n := &node{
		data: bytes.Clone(d.Buffer()), acl: d.ACL(),
		czxid: t.zxid, mzxid: t.zxid, pzxid: t.zxid, ctime: t.time, mtime: t.time,
	}
	if op == wire.OpCreateContainer {
		n.owner = containerOwner
	} else if op != wire.OpCreateTTL && d.Bool() {
		n.owner = t.session
	}
	creates := int32(-1)
	if d.Len() > 0 { // logs from before 3.4 stop here
		creates = d.Int32()
	}
	if op == wire.OpCreateTTL {
		n.owner = ttlOwner | d.Int64()
	}
	parent := s.parent(path)
	if parent == nil {
		return
	}
	if creates == -1 {
		creates = parent.creates + 1
	}
	if creates > parent.creates {
		parent.creates, parent.pzxid = creates, t.zxid
	}
	if present := s.nodes[path]; present != nil {
		present.acl = n.acl // the snapshot's table of ACLs was written before its nodes
	} else {
		s.add(path, n)
	}
}

func (s *state) closeSession(t txn, d *wire.Decoder) {
	if hasPaths := d.Len() > 0 && !isBareDigest(d.Rest()); hasPaths {
		for _, path := range d.Strings() {
			s.delete(path, t.zxid)
		}
	}
	for path := range s.owned[t.session] {
		s.delete(path, t.zxid)
	}
	delete(s.owned, t.session)
	delete(s.sessions, t.session)
}

// digestVersion is the only one that ZooKeeper has released.
const digestVersion = 2

// isBareDigest tells a digest from a list of two paths, which is longer.
func isBareDigest(b []byte) bool {
	return len(b) == 12 && wire.NewDecoder(b).Int32() == digestVersion
}

// decodeDigest returns the digest that is all that remains in d, or nil.
func decodeDigest(d *wire.Decoder) *uint64 {
	if !isBareDigest(d.Rest()) {
		return nil
	}
	d.Int32()
	return new(uint64(d.Int64()))
}
