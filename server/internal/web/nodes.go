package web

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/wire"
)

// bytesType is the type of all node data, which browsers do not display.
const bytesType = "application/octet-stream"

// A node is the reply to a write, or to a read that asks for JSON.
type node struct {
	Path string     `json:"path"`
	Data *[]byte    `json:"data,omitempty"`
	Stat *wire.Stat `json:"stat,omitempty"`
	ETag string     `json:"etag,omitempty"`
}

func newNode(path string, s wire.Stat) node {
	return node{Path: path, Stat: &s, ETag: dataTag(s).String()}
}

// read carries out a read of the URL's node, after a sync if the query asks for one.
func (c *call) read(op wire.Op) (*wire.Response, error) {
	if err := checkPath(c.path()); err != nil {
		return nil, err
	}
	if sync, err := c.flag("sync"); err != nil {
		return nil, err
	} else if sync {
		if _, err := c.sync(); err != nil {
			return nil, err
		}
	}
	return c.do(&wire.Request{Op: op, Path: c.path()})
}

// write carries out req on the URL's node, if its tag of this kind meets If-Match.
func (c *call) write(req *wire.Request, kind byte) (*wire.Response, error) {
	if err := checkPath(c.path()); err != nil {
		return nil, err
	}
	want, err := c.ifMatch(kind)
	if err != nil {
		return nil, err
	}
	if req.Path, req.Version = c.path(), want.version; want == anyTag {
		return c.do(req)
	}
	return c.do(req, want.czxid)
}

func (c *call) sync() (*wire.Response, error) { return c.do(&wire.Request{Op: wire.OpSync, Path: "/"}) }

func catchUp(c *call) error {
	resp, err := c.sync()
	if err != nil {
		return err
	}
	return c.json(http.StatusOK, struct {
		Zxid int64 `json:"zxid,string"`
	}{resp.Zxid})
}

func getData(c *call) error {
	format := c.query.Get("format")
	if c.query.Has("format") && format != "json" {
		return invalid("format is %q, and can only be json", format)
	}
	resp, err := c.read(wire.OpGetData)
	if err != nil {
		return err
	}
	setStat(c.Header(), resp.Stat)
	if format == "" && c.r.Header.Get("Accept") != "application/json" {
		return c.send(http.StatusOK, bytesType, resp.Data)
	}
	n := newNode(c.path(), resp.Stat)
	n.Data = new(orEmpty(resp.Data))
	return c.json(http.StatusOK, n)
}

// orEmpty keeps null out of JSON.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

func exists(c *call) error {
	resp, err := c.read(wire.OpExists)
	if err != nil {
		return err
	}
	setStat(c.Header(), resp.Stat)
	c.Header().Set("Content-Type", bytesType)
	c.Header().Set("Content-Length", strconv.Itoa(int(resp.Stat.DataLength)))
	return nil
}

func setData(c *call) error {
	data, err := c.body(c.web.MaxFrame)
	if err != nil {
		return err
	}
	resp, err := c.write(&wire.Request{Op: wire.OpSetData, Data: orEmpty(data)}, 'v')
	if err != nil {
		return err
	}
	setStat(c.Header(), resp.Stat)
	return c.json(http.StatusOK, newNode(c.path(), resp.Stat))
}

func deleteNode(c *call) error {
	if _, err := c.write(&wire.Request{Op: wire.OpDelete}, 'v'); err != nil {
		return err
	}
	return c.noContent()
}

func getChildren(c *call) error {
	resp, err := c.read(wire.OpGetChildren2)
	if err != nil {
		return err
	}
	slices.Sort(resp.Children)
	return c.json(http.StatusOK, struct {
		Children []string  `json:"children"`
		Stat     wire.Stat `json:"stat"`
	}{orEmpty(resp.Children), resp.Stat})
}

// An aclBody is what GET gives and PUT takes.
type aclBody struct {
	ACL []string `json:"acl"`
}

func parseACL(entries []string) (acl []wire.ACL, err error) {
	for _, text := range entries {
		e, err := wire.ParseACL(text)
		if err != nil {
			return nil, invalid("%v", err)
		}
		acl = append(acl, e)
	}
	return acl, nil
}

func getACL(c *call) error {
	resp, err := c.read(wire.OpGetACL)
	if err != nil {
		return err
	}
	body := aclBody{make([]string, len(resp.ACL))}
	for i, e := range resp.ACL {
		body.ACL[i] = wire.FormatACL(e)
	}
	c.Header().Set("ETag", aclTag(resp.Stat).String())
	return c.json(http.StatusOK, body)
}

func setACL(c *call) error {
	body, err := decodeAs[aclBody](c)
	if err != nil {
		return err
	}
	acl, err := parseACL(body.ACL)
	if err != nil {
		return err
	}
	resp, err := c.write(&wire.Request{Op: wire.OpSetACL, ACL: acl}, 'a')
	if err != nil {
		return err
	}
	c.Header().Set("ETag", aclTag(resp.Stat).String())
	return c.noContent()
}
