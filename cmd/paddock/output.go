package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// output prints a command's results, as text or as JSON.
type output struct{ cmd *cobra.Command }

// withJSON gives cmd the flag that output obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func (o *output) json() bool {
	on, _ := o.cmd.Flags().GetBool("json")
	return on
}

// print writes value as one line of JSON under --json, and otherwise the lines.
func (o *output) print(value any, lines ...string) error {
	w := o.cmd.OutOrStdout()
	if o.json() {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	if len(lines) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

// printData is print with data for text. Only a terminal gets anything but the
// exact bytes: a last newline, and quotes around what could command it.
func (o *output) printData(value any, data []byte) error {
	w := o.cmd.OutOrStdout()
	if !o.json() && !isTerminal(w) {
		_, err := w.Write(data)
		return err
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		lines = append(lines, printable(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return o.print(value, lines...)
}

// printable returns text as it is, or quoted if it has a character that is
// neither visible nor one of those allowed.
func printable(text, allowed string) string {
	hidden := func(r rune) bool { return !strconv.IsGraphic(r) && !strings.ContainsRune(allowed, r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, hidden) {
		return strconv.Quote(text)
	}
	return text
}

// table aligns rows whose cells are separated by tabs.
func table(rows ...string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, "\n"))
	w.Flush()
	return b.String()
}

// jsonData is a node's data in JSON, whose strings hold only UTF-8.
type jsonData struct {
	Text   *string `json:"data,omitempty"`
	Base64 []byte  `json:"dataBase64,omitempty"`
}

func dataOf(data []byte) jsonData {
	if utf8.Valid(data) {
		return jsonData{Text: new(string(data))}
	}
	return jsonData{Base64: data}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// progress returns a bar that counts up to total bytes, or -1 if that is not
// known. It shows only on a terminal, and Finish removes it.
func progress(cmd *cobra.Command, total int64) *progressbar.ProgressBar {
	w := cmd.ErrOrStderr()
	return progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(w), progressbar.OptionSetVisibility(isTerminal(w)),
		progressbar.OptionSetDescription(cmd.Name()), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish())
}
