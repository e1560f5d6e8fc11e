package client

import (
	"crypto/sha1"
	"encoding/base64"

	"github.com/paddock-zk/paddock/internal/wire"
)

// An ACL is one entry of a znode's access control list.
type ACL struct {
	Perms  Perm
	Scheme string // world, auth, digest, ip, sasl or x509
	ID     string // who is granted Perms, in the scheme's own form
}

// A Perm is a set of permissions.
type Perm int32

// The permissions.
const (
	PermRead   Perm = 1 << iota // read the data and list the children
	PermWrite                   // set the data
	PermCreate                  // create children
	PermDelete                  // delete children
	PermAdmin                   // set the ACL

	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// WorldACL grants perms to anyone.
func WorldACL(perms Perm) ACL { return ACL{Perms: perms, Scheme: "world", ID: "anyone"} }

// CreatorACL grants perms to the identities that the client has authenticated as.
func CreatorACL(perms Perm) ACL { return ACL{Perms: perms, Scheme: "auth"} }

// DigestACL grants perms to clients that use [WithDigestAuth] with this user and password.
func DigestACL(perms Perm, user, password string) ACL {
	sum := sha1.Sum([]byte(user + ":" + password))
	return ACL{Perms: perms, Scheme: "digest", ID: user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// aclToWire keeps a nil list, which asks for the default, apart from an empty one.
func aclToWire(acl []ACL) []wire.ACL {
	if acl == nil {
		return nil
	}
	list := make([]wire.ACL, len(acl))
	for i, e := range acl {
		list[i] = wire.ACL{Perms: wire.Perm(e.Perms), Scheme: e.Scheme, ID: e.ID}
	}
	return list
}

func aclFromWire(list []wire.ACL) (acl []ACL) {
	for _, e := range list {
		acl = append(acl, ACL{Perm(e.Perms), e.Scheme, e.ID})
	}
	return acl
}
