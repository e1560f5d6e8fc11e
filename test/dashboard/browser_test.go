package dashboard

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server"
)

// A tab is a browser that shows the dashboard of an ensemble's first member.
type tab struct {
	server.Ensemble
	t   *testing.T
	ctx context.Context
	url string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// open starts the servers and the browser. The test fails if the page throws
// or breaks its content security policy, as by fetching from elsewhere.
func open(t *testing.T, members int) *tab {
	b := &tab{t: t, Ensemble: must(server.StartEnsemble(t.Context(), members, server.Config{DataDir: t.TempDir(), Addr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"}))}
	t.Cleanup(func() { b.Close() })
	b.url = "http://" + b.Ensemble[0].HTTPAddr()

	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WSURLReadTimeout(time.Minute),
		// The browser can reach loopback alone, where rebound.test leads too.
		chromedp.Flag("host-resolver-rules", "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b.do(chromedp.EmulateViewport(1360, 900))

	var mu sync.Mutex
	var faults []string
	err := chromedp.Listen(b.ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			faults = append(faults, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		} else if e, ok := event.(*log.EventEntryAdded); ok && e.Entry.Source == "security" {
			faults = append(faults, e.Entry.Text)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Errorf("the browser reports: %s", fault)
		}
	})
	return b
}

func (b *tab) connect(opts ...client.Option) *client.Client {
	c := must(client.Connect(b.t.Context(), b.Ensemble[0].Addr(), opts...))
	b.t.Cleanup(func() { c.Close() })
	return c
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the value of a script as a string.
func (b *tab) eval(script string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// until waits for a script's value to satisfy ok.
func (b *tab) until(script string, ok func(string) bool) {
	b.t.Helper()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(time.Minute); ; <-poll.C {
		if value := b.eval(script); ok(value) {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("%s is still %q", script, value)
		}
	}
}

// shows waits until the texts of the selected elements, joined by |, are want.
func (b *tab) shows(selector, want string) {
	b.t.Helper()
	b.until(texts(selector), func(got string) bool { return got == want })
}

// mentions waits until the selected elements hold part.
func (b *tab) mentions(selector, part string) {
	b.t.Helper()
	b.until(texts(selector), func(got string) bool { return strings.Contains(got, part) })
}

func texts(selector string) string {
	return fmt.Sprintf(`Array.from(document.querySelectorAll(%q), e => e.textContent).join('|')`, selector)
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("location.hash = %q", path))
}

func (b *tab) photograph(file string) {
	if err := os.WriteFile(file, must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o644); err != nil {
		b.t.Fatal(err)
	}
}
