package web

import (
	"errors"
	"net/http"
	"net/url"
	"sort"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A shape says what kind of node to create.
type shape struct {
	Sequential bool     `json:"sequential"`
	Ephemeral  bool     `json:"ephemeral"`
	Container  bool     `json:"container"`
	TTL        *string  `json:"ttl"`
	ACL        []string `json:"acl"` // nil is open to all
}

// createRequest returns the request for a node of shape s.
func (c *call) createRequest(path string, data []byte, s shape) (req wire.Request, err error) {
	req = wire.Request{Op: wire.OpCreate2, Path: path, Data: orEmpty(data), ACL: wire.OpenACL()}
	if s.ACL != nil {
		if req.ACL, err = parseACL(s.ACL); err != nil {
			return req, err
		}
	}
	plain, sequential := wire.ModePersistent, wire.ModeSequential
	switch {
	case s.Container && (s.Sequential || s.Ephemeral || s.TTL != nil), s.Ephemeral && s.TTL != nil:
		return req, invalid("a node is at most one of ephemeral, container and ttl, and a container is not sequential")
	case s.Ephemeral && c.r.Header.Get(sessionHeader) == "":
		return req, invalid("an ephemeral node needs the header %s, with a token from POST /v1/session", sessionHeader)
	case s.Ephemeral:
		plain, sequential = wire.ModeEphemeral, wire.ModeEphemeralSequential
	case s.Container:
		req.Op, plain = wire.OpCreateContainer, wire.ModeContainer
	case s.TTL != nil:
		ttl, err := parseDuration("ttl", *s.TTL)
		if err != nil {
			return req, err
		}
		req.Op, req.TTL, plain, sequential = wire.OpCreateTTL, ttl.Milliseconds(), wire.ModeTTL, wire.ModeTTLSequential
	}
	if req.Mode = plain; s.Sequential {
		req.Mode, path = sequential, path+"0"
	}
	return req, checkPath(path)
}

func create(c *call) (err error) {
	s, parents := shape{ACL: c.query["acl"]}, false
	if c.query.Has("ttl") {
		s.TTL = new(c.query.Get("ttl"))
	}
	for name, flag := range map[string]*bool{"sequential": &s.Sequential, "ephemeral": &s.Ephemeral, "container": &s.Container, "parents": &parents} {
		if *flag, err = c.flag(name); err != nil {
			return err
		}
	}
	data, err := c.body(c.web.MaxFrame)
	if err != nil {
		return err
	}
	req, err := c.createRequest(c.path(), data, s)
	if err != nil {
		return err
	}
	resp, err := c.do(&req)
	if parents && errors.Is(err, wire.ErrNoNode) {
		resp, err = c.createWithParents(req)
	}
	if err != nil {
		return err
	}
	setStat(c.Header(), resp.Stat)
	c.Header().Set("Location", (&url.URL{Path: "/v1/nodes" + resp.Path}).EscapedPath())
	return c.json(http.StatusCreated, newNode(resp.Path, resp.Stat))
}

// createWithParents makes the node and its missing parents in one transaction,
// so a failure leaves nothing behind. It tries again if another client makes
// or removes one of the parents meanwhile.
func (c *call) createWithParents(req wire.Request) (*wire.Response, error) {
	for try := 1; ; try++ {
		ops, err := c.missingParents(req)
		if err != nil {
			return nil, err
		}
		results, err := c.multi(append(ops, req), nil)
		if err == nil {
			return &results[len(ops)], nil
		}
		failed, isOp := errors.AsType[opError](err)
		if !isOp {
			return nil, err
		}
		raced := errors.Is(err, wire.ErrNoNode) || errors.Is(err, wire.ErrNodeExists) && failed.index < len(ops)
		if !raced || try == maxParentTries {
			return nil, failed.error
		}
	}
}

// missingParents returns the creates of those nodes above req's that do not
// exist, outermost first. They get its ACL, so nobody else may delete it.
func (c *call) missingParents(req wire.Request) (ops []wire.Request, err error) {
	var parents []string
	for i := 1; i < len(req.Path); i++ {
		if req.Path[i] == '/' {
			parents = append(parents, req.Path[:i])
		}
	}
	first := sort.Search(len(parents), func(i int) bool {
		_, err := c.do(&wire.Request{Op: wire.OpExists, Path: parents[i]})
		return errors.Is(err, wire.ErrNoNode) // the transaction meets any other error again
	})
	size, aclSize := 0, len(wire.AppendACL(nil, req.ACL))
	for _, path := range parents[first:] {
		if size += len(path) + aclSize; size > c.web.MaxFrame { // a short URL can ask for a huge frame
			return nil, tooLarge(c.web.MaxFrame)
		}
		ops = append(ops, wire.Request{Op: wire.OpCreate, Path: path, Data: []byte{}, ACL: req.ACL})
	}
	return ops, nil
}
