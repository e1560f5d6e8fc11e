package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/paddock-zk/paddock/internal/wire"
)

// An op is one step of a transaction.
type op struct {
	Op      string  `json:"op"`
	Path    string  `json:"path"`
	Data    []byte  `json:"data"`
	Text    *string `json:"text"` // the data, for those who would rather not use base64
	Version *int32  `json:"version"`
	ETag    *string `json:"etag"`
	shape
}

var opCodes = map[string]wire.Op{"create": wire.OpCreate2, "set": wire.OpSetData, "delete": wire.OpDelete, "check": wire.OpCheck}

// opRequest returns the request for o, and the tag that its node must have.
func (c *call) opRequest(o op) (req wire.Request, want tag, err error) {
	code, want := opCodes[o.Op], anyTag
	hasData, hasCondition := o.Data != nil || o.Text != nil, o.Version != nil || o.ETag != nil
	switch {
	case code == 0:
		return req, want, invalid("op is %q, and must be create, set, delete or check", o.Op)
	case o.Data != nil && o.Text != nil, o.Version != nil && o.ETag != nil:
		return req, want, invalid("an op has data or text, and version or etag, but not both")
	case code.IsCreate() && hasCondition, !code.IsCreate() && !reflect.ValueOf(o.shape).IsZero(),
		hasData && (code == wire.OpDelete || code == wire.OpCheck):
		return req, want, invalid("the op has a field that %s does not take", o.Op)
	case o.Version != nil:
		want.version = *o.Version
	case o.ETag != nil:
		if want, err = parseTag(*o.ETag, 'v'); err != nil {
			return req, want, err
		}
	}
	if o.Text != nil {
		o.Data = []byte(*o.Text)
	}
	if code.IsCreate() {
		req, err = c.createRequest(o.Path, o.Data, o.shape)
		return req, want, err
	}
	return wire.Request{Op: code, Path: o.Path, Data: orEmpty(o.Data), Version: want.version}, want, checkPath(o.Path)
}

// readOps reads an array one op at a time, so that a long one of nothing is refused at its start.
func (c *call) readOps(d *json.Decoder) (ops []wire.Request, czxids []int64, err error) {
	if open, _ := d.Token(); open != json.Delim('[') {
		return nil, nil, invalid("the body must be a JSON array of ops")
	}
	for d.More() {
		var o op
		if err := d.Decode(&o); err != nil {
			return nil, nil, opError{len(ops), invalidJSON(err)}
		}
		req, want, err := c.opRequest(o)
		if err != nil {
			return nil, nil, opError{len(ops), err}
		}
		ops, czxids = append(ops, req), append(czxids, want.czxid)
	}
	_, err = d.Token()
	return ops, czxids, err
}

func transact(c *call) error {
	var ops []wire.Request
	var czxids []int64
	err := c.decode(func(d *json.Decoder) (err error) {
		ops, czxids, err = c.readOps(d)
		return err
	})
	if err != nil {
		return err
	}
	results, err := c.multi(ops, czxids)
	if err != nil {
		return err
	}
	nodes := make([]node, len(ops))
	for i, result := range results {
		nodes[i].Path = cmp.Or(result.Path, ops[i].Path)
		if result.Op.IsCreate() || result.Op == wire.OpSetData {
			nodes[i] = newNode(nodes[i].Path, result.Stat)
		}
	}
	return c.json(http.StatusOK, struct {
		Results []node `json:"results"`
	}{nodes})
}

// multi carries out all of ops or none. If one fails, the error is an opError.
func (c *call) multi(ops []wire.Request, czxids []int64) ([]wire.Response, error) {
	resp, err := c.do(&wire.Request{Op: wire.OpMulti, Ops: ops}, czxids...)
	if err != nil {
		return nil, err
	}
	for i, result := range resp.Ops {
		if result.Err != wire.OK {
			return nil, opError{i, fmt.Errorf("%w: %s", result.Err, ops[i].Path)}
		}
	}
	return resp.Ops, nil
}
