package naming

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/client"
)

// An Instance is one provider of a service. It reads and writes itself as the
// JSON of Curator's ServiceInstance, where a zero field is null.
type Instance struct {
	Name    string // of the service
	ID      string // unique within the service; Register makes one up if it is empty
	Address string
	Port    int
	SSLPort int

	// Payload is any JSON. Java reads an object as the class that its "@class" names.
	Payload json.RawMessage
	// URISpec is a template for Curator's clients, like "{scheme}://{address}:{port}".
	URISpec string
	// Disabled keeps an instance in the list but stops it from being chosen.
	Disabled bool
	// Registered is set by Register if it is zero. It is stored in milliseconds.
	Registered time.Time
}

// HostPort returns Address and Port in the form that net.Dial takes.
func (in Instance) HostPort() string { return net.JoinHostPort(in.Address, strconv.Itoa(in.Port)) }

// instanceJSON is Curator's form. It leaves out "enabled" unless that is false,
// since older readers refuse the field.
type instanceJSON struct {
	Name        string           `json:"name"`
	ID          string           `json:"id"`
	Address     *string          `json:"address"`
	Port        *int             `json:"port"`
	SSLPort     *int             `json:"sslPort"`
	Payload     *json.RawMessage `json:"payload"`
	Registered  int64            `json:"registrationTimeUTC"`
	ServiceType string           `json:"serviceType"`
	URISpec     *uriSpec         `json:"uriSpec"`
	Enabled     *bool            `json:"enabled,omitempty"`
}

type uriSpec struct {
	Parts []uriPart `json:"parts"`
}

type uriPart struct {
	Value    string `json:"value"`
	Variable bool   `json:"variable"`
}

// uriToken matches a variable, a run of plain text, or else a stray brace.
var uriToken = regexp.MustCompile(`\{[^{}]+\}|[^{}]+|[{}]`)

// MarshalJSON writes the instance as one of Curator's type DYNAMIC.
func (in Instance) MarshalJSON() ([]byte, error) {
	j := instanceJSON{
		Name: in.Name, ID: in.ID, Address: orNull(in.Address), Port: orNull(in.Port), SSLPort: orNull(in.SSLPort),
		ServiceType: "DYNAMIC",
	}
	if len(in.Payload) > 0 {
		j.Payload = &in.Payload
	}
	if !in.Registered.IsZero() {
		j.Registered = in.Registered.UnixMilli()
	}
	if in.Disabled {
		j.Enabled = new(false)
	}
	if in.URISpec != "" {
		j.URISpec = new(uriSpec)
	}
	for _, token := range uriToken.FindAllString(in.URISpec, -1) {
		if token == "{" || token == "}" {
			return nil, fmt.Errorf("the URI spec %q has a stray brace", in.URISpec)
		}
		j.URISpec.Parts = append(j.URISpec.Parts, uriPart{strings.Trim(token, "{}"), token[0] == '{'})
	}
	return json.Marshal(j)
}

// UnmarshalJSON reads an instance of any of Curator's types.
func (in *Instance) UnmarshalJSON(data []byte) error {
	var j instanceJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	} else if j.Name == "" || j.ID == "" {
		return errors.New("a service instance needs a name and an id")
	}
	var spec strings.Builder
	for _, part := range orZero(j.URISpec).Parts {
		if part.Variable {
			part.Value = "{" + part.Value + "}"
		}
		spec.WriteString(part.Value)
	}
	*in = Instance{
		Name: j.Name, ID: j.ID, Address: orZero(j.Address), Port: orZero(j.Port), SSLPort: orZero(j.SSLPort),
		Payload: orZero(j.Payload), URISpec: spec.String(), Disabled: j.Enabled != nil && !*j.Enabled,
	}
	if j.Registered != 0 {
		in.Registered = time.UnixMilli(j.Registered)
	}
	return nil
}

// encode returns the data of the instance's node.
func (in Instance) encode() ([]byte, error) {
	for _, port := range []int{in.Port, in.SSLPort} {
		if port < 0 || port > 65535 {
			return nil, fmt.Errorf("%w: %d is not a port", client.ErrBadArguments, port)
		}
	}
	data, err := in.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrBadArguments, err)
	}
	return data, nil
}

// decodeInstance reports whether a node's data is an instance.
func decodeInstance(data []byte) (in Instance, ok bool) {
	err := in.UnmarshalJSON(data)
	return in, err == nil
}

func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
