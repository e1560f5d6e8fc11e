package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/paddock-zk/paddock/internal/wire"
)

func tooLarge(limit int) error {
	return failure{http.StatusRequestEntityTooLarge, invalid("the request is over the limit of %d bytes", limit)}
}

// body reads the request's body, which may have up to limit bytes.
func (c *call) body(limit int) ([]byte, error) {
	if c.r.ContentLength > int64(limit) {
		return nil, tooLarge(limit)
	}
	// Memory is charged as bytes arrive, so a client cannot claim it by a mere promise.
	var data bytes.Buffer
	for from := http.MaxBytesReader(c.ResponseWriter, c.r.Body, int64(limit)); ; c.reserved += bodyStep {
		_, err := io.CopyN(&data, from, bodyStep)
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge(limit)
		} else if errors.Is(err, io.EOF) {
			return data.Bytes(), nil
		} else if err != nil {
			return nil, invalid("read the body: %v", err)
		} else if !c.web.bodies.TryAcquire(bodyStep) {
			return nil, errBusy
		}
	}
}

// decode hands a decoder of the JSON body to read, which must consume all of it.
func (c *call) decode(read func(*json.Decoder) error) error {
	data, err := c.body(jsonGrowth * c.web.MaxFrame)
	if err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := read(d); err != nil {
		return invalidJSON(err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return invalid("the body has text after its JSON value")
	}
	return nil
}

// invalidJSON gives a code to an error of package json.
func invalidJSON(err error) error {
	if _, coded := errors.AsType[wire.Code](err); coded {
		return err
	}
	return invalid("the JSON body: %v", err)
}

// decodeAs reads a JSON body into a T.
func decodeAs[T any](c *call) (v T, err error) {
	err = c.decode(func(d *json.Decoder) error { return d.Decode(&v) })
	return v, err
}
