package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// SecretName is the file in its data directory where a server that was given
// no SecretFile keeps a secret of its own.
const SecretName = "secret"

// ReadSecret returns the Client.Auth that the secret in a file gives.
func ReadSecret(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return "paddock:" + string(bytes.TrimSpace(text)), nil
}

// A Client calls one server. Any member of an ensemble will do. A refusal is an
// *Error, and contexts alone bound the calls.
type Client struct {
	Addr string       // host:port, or a URL such as https://host:port
	Auth string       // a super user's user:password, or the result of ReadSecret
	HTTP *http.Client // default http.DefaultClient
}

// Is lets errors.Is match an Error with the wire.Code of the same name.
func (e *Error) Is(target error) bool {
	code, ok := target.(wire.Code)
	return ok && code.Error() == e.Name
}

// Status asks every member for its state. It needs no Auth.
func (c Client) Status(ctx context.Context) (*Status, error) {
	return c.status(ctx, http.MethodGet, "/v1/status", nil)
}

// AddMember adds the member that a server.N line describes, or gives a present
// one a new address or role. A new voter must be running. The call returns
// once it has caught up and votes.
func (c Client) AddMember(ctx context.Context, line string) (*Status, error) {
	return c.status(ctx, http.MethodPost, "/v1/admin/members", Joining{line})
}

// RemoveMember takes a member out of the ensemble, even the leader.
func (c Client) RemoveMember(ctx context.Context, id int) (*Status, error) {
	return c.status(ctx, http.MethodDelete, "/v1/admin/members/"+strconv.Itoa(id), nil)
}

// HandOver makes voter id the leader, or with 0 the one that is most up to date.
func (c Client) HandOver(ctx context.Context, id int) (*Status, error) {
	return c.status(ctx, http.MethodPost, "/v1/admin/leader", HandOver{id})
}

// Backup writes a consistent copy of the tree to w, with every write that was
// acknowledged before the call. After an error, what it wrote is of no use.
func (c Client) Backup(ctx context.Context, w io.Writer) error {
	body, err := c.call(ctx, http.MethodGet, "/v1/admin/backup", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("copy the backup: %w", err)
	}
	return nil
}

func (c Client) status(ctx context.Context, method, path string, args any) (*Status, error) {
	body, err := c.call(ctx, method, path, args)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var s Status
	if err := json.NewDecoder(body).Decode(&s); err != nil {
		return nil, fmt.Errorf("read the status from %s: %w", c.Addr, err)
	}
	return &s, nil
}

// call returns the body of a successful reply.
func (c Client) call(ctx context.Context, method, path string, args any) (io.ReadCloser, error) {
	url := strings.TrimSuffix(c.Addr, "/") + path
	if !strings.Contains(c.Addr, "://") {
		url = "http://" + url
	}
	var body bytes.Buffer
	if args != nil {
		if err := json.NewEncoder(&body).Encode(args); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if user, password, ok := strings.Cut(c.Auth, ":"); ok {
		req.SetBasicAuth(user, password)
	}
	resp, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	refusal := new(Error)
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(refusal) != nil || refusal.Name == "" {
		return nil, fmt.Errorf("%s answered %q, and not as paddock's HTTP port would", url, resp.Status)
	}
	return nil, refusal
}
