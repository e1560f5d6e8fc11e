// Package zoocfg reads ZooKeeper's configuration files: zoo.cfg, its dynamic
// part, myid and JAAS.
package zoocfg

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

// A File holds the keys of a zoo.cfg, without any "zookeeper." prefix. It
// remembers which keys were asked for, and the first bad value: the methods
// that read a key return its default then, and Err reports it. An empty value
// is the same as none.
type File struct {
	path   string
	values map[string]string
	used   map[string]bool
	err    error
}

// Load reads the zoo.cfg at path, and the dynamicConfigFile that it names.
func Load(path string) (*File, error) {
	values, err := readProperties(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, values: values, used: map[string]bool{}}
	if name := f.Text("dynamicConfigFile"); name != "" {
		dynamic, err := readProperties(name)
		if err != nil {
			return nil, fmt.Errorf("%s: dynamicConfigFile: %w", path, err)
		}
		maps.DeleteFunc(values, func(key, _ string) bool { return strings.HasPrefix(key, "server.") })
		delete(dynamic, "version")
		maps.Copy(values, dynamic)
	}
	return f, nil
}

func readProperties(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	// The parser takes the LF of a CRLF for the end of a continued line.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a Java properties file: %w", path, err)
	}
	values := map[string]string{}
	for _, key := range parsed.Keys() {
		value, _ := parsed.Get(key)
		values[strings.TrimPrefix(key, "zookeeper.")] = strings.TrimSpace(value)
	}
	return values, nil
}

// readText reads a file in UTF-8, or in the encoding of its byte order mark.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	decoded := transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d bytes", path, maxFileSize)
	}
	return string(text), err
}

// Err returns the first error of any key, or nil.
func (f *File) Err() error { return f.err }

// Failf records an error about key, unless there is one already.
func (f *File) Failf(key, format string, args ...any) {
	f.fail(fmt.Errorf("%s: %w", key, fmt.Errorf(format, args...)))
}

func (f *File) fail(err error) {
	f.err = cmp.Or(f.err, fmt.Errorf("%s: %w", f.path, err))
}

// Keys returns the keys that begin with prefix, sorted.
func (f *File) Keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.values)), func(key string) bool {
		return !strings.HasPrefix(key, prefix)
	})
}

// Unused returns the keys that nobody asked for, sorted.
func (f *File) Unused() []string {
	return slices.DeleteFunc(f.Keys(""), func(key string) bool { return f.used[key] })
}

// The syntax makes quotes and a trailing comment part of the value, which is
// never what their writer meant.
var decorated = regexp.MustCompile(`^["']|\s#`)

// Text returns a key's value, or "".
func (f *File) Text(key string) string {
	f.used[key] = true
	value := f.values[key]
	switch {
	case decorated.MatchString(value):
		f.Failf(key, "a value takes no quotes, and a comment needs a line of its own")
	case strings.ContainsRune(value, '\uFFFD'):
		f.Failf(key, "the value is not UTF-8")
	default:
		return value
	}
	return ""
}

// List returns the items of a comma-separated value, or nil.
func (f *File) List(key string) []string {
	return slices.Collect(strings.FieldsSeq(strings.ReplaceAll(f.Text(key), ",", " ")))
}

// Choice returns a key's value in lower case, which must be one of the
// choices. The first is the default.
func (f *File) Choice(key string, choices ...string) string {
	text := f.Text(key)
	if value := strings.ToLower(text); slices.Contains(choices, value) {
		return value
	}
	if text != "" {
		f.Failf(key, "%q is not %s", text, strings.Join(choices, " or "))
	}
	return choices[0]
}

// Bool returns a key's value, true or false.
func (f *File) Bool(key string, fallback bool) bool {
	return f.Choice(key, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// Int returns a key's value: a decimal or 0x number of at least least. As in
// ZooKeeper, -1 asks for the default.
func (f *File) Int(key string, fallback, least int) int {
	text := f.Text(key)
	if text == "" || text == "-1" {
		return fallback
	}
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(digits, base, 32)
	if err != nil || int(n) < least {
		f.Failf(key, "%q is not a whole number from %d to %d", text, least, math.MaxInt32)
		return fallback
	}
	return int(n)
}

// Millis returns a key's value, a positive number of milliseconds, or 0.
func (f *File) Millis(key string) time.Duration {
	return time.Duration(f.Int(key, 0, 1)) * time.Millisecond
}

// Port returns a key's value, a port number, or "".
func (f *File) Port(key string) string {
	text := f.Text(key)
	if _, err := strconv.ParseUint(text, 10, 16); text != "" && err != nil {
		f.Failf(key, "%q is not a port from 0 to 65535", text)
		return ""
	}
	return text
}

// Host returns a key's value without the brackets of an IPv6 address.
func (f *File) Host(key string) string { return strings.Trim(f.Text(key), "[]") }
