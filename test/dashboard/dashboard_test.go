package dashboard

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/recipes"
)

func TestMembersPlotsAndSessions(t *testing.T) {
	b := open(t, 3)
	c := b.connect()
	b.do(chromedp.Navigate(b.url))
	b.shows("#health", "Healthy")
	b.mentions("#members .pill", "leader")
	b.shows("#members td:last-child", "agrees|agrees|agrees")
	b.shows("#sessions td:nth-child(2)", "15 s")
	b.until(texts("#rate .legend.green b"), func(writes string) bool {
		must(c.Set(t.Context(), "/", nil, -1))
		return writes != "" && writes != "–" && writes != "0"
	})
	b.until(`document.querySelector('#latency .series').getTotalLength() > 0`, func(drawn string) bool { return drawn == "true" })

	b.Ensemble[2].Close()
	b.shows("#health", "2 of 3 serving")
	b.shows("#members tr:last-child .pill", "unreachable")
	c.Close()
	b.Close()
	b.shows("#health", "No answer")
}

// queueUp has each of asks join the line at path in turn. They wait or hold until the test ends.
func (b *tab) queueUp(path string, asks ...func(context.Context) error) {
	c := b.connect()
	defer c.Close()
	var asking sync.WaitGroup
	b.t.Cleanup(asking.Wait)
	for i, ask := range asks {
		asking.Go(func() { _ = ask(b.t.Context()) })
		b.until("0", func(string) bool { return len(must(lock.List(b.t.Context(), c, path))) > i })
	}
}

func asking[T any](f func(context.Context) (T, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := f(ctx)
		return err
	}
}

func named(name string) lock.Option { return lock.WithData([]byte(name)) }

func TestLinesAreDrawnAsTheSDKSeesThem(t *testing.T) {
	b := open(t, 1)
	c, ctx := b.connect(), t.Context()
	mutex := func(name string) func(context.Context) error { return asking(lock.New(c, "/mutex", named(name)).Lock) }
	rw := func(name string) *lock.RWMutex { return lock.NewRW(c, "/rw", named(name)) }
	permit := func(name string) func(context.Context) error {
		return asking(lock.NewSemaphore(c, "/permits", 2, named(name)).Lock)
	}
	candidate := func(name string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := election.New(c, "/latch", election.WithMarker(recipes.LatchMarker)).Campaign(ctx, []byte(name))
			return err
		}
	}
	b.queueUp("/mutex", mutex("a"), mutex("b"), mutex("c"))
	b.queueUp("/rw", asking(rw("a").RLock), asking(rw("b").RLock), asking(rw("c").Lock), asking(rw("d").RLock))
	b.queueUp("/permits", permit("a"), permit("b"), permit("c"))
	b.queueUp("/latch", candidate("a"), candidate("b"))

	b.do(chromedp.Navigate(b.url))
	for path, title := range map[string]string{
		"/mutex": "Lock or election · 1 holder, 2 waiting", "/rw": "Read-write lock · 2 holders, 2 waiting",
		"/permits": "Semaphore of 2 · 2 holders, 1 waiting", "/latch": "Election · 1 leader, 1 waiting",
	} {
		names := map[bool][]string{}
		for _, contender := range must(lock.List(ctx, c, path)) {
			names[contender.Holds] = append(names[contender.Holds], string(contender.Data))
		}
		b.visit(path)
		b.shows("#line h3", title)
		b.shows("#line .holds .who", strings.Join(names[true], "|"))
		b.shows("#line li:not(.holds) .who", strings.Join(names[false], "|"))
	}
	b.visit("/mutex")
	b.mentions("#line h3", "Lock or election")
	if err := c.Delete(ctx, must(lock.List(ctx, c, "/mutex"))[0].Path, -1); err != nil {
		t.Fatal(err)
	}
	b.shows("#line .holds .who", "b")
}

func TestAHundredThousandChildren(t *testing.T) {
	b := open(t, 1)
	c := b.connect()
	must(c.Create(t.Context(), "/many", nil))
	for batch := range 20 {
		ops := make([]client.Op, 5000)
		for i := range ops {
			ops[i] = client.CreateOp(fmt.Sprintf("/many/n%05d", batch*len(ops)+i), nil)
		}
		must(c.Txn(t.Context(), ops...))
	}
	b.do(chromedp.Navigate(b.url + "/#/many"))
	b.shows("#count", "100,000 nodes")
	b.eval(`document.getElementById('names').scrollTop = 1e9`)
	b.shows("#rows a:last-child", "n99999")
	if rows := must(strconv.Atoi(b.eval(`document.querySelectorAll('#rows a').length`))); rows > 50 {
		t.Errorf("the page has %d rows", rows)
	}
	b.do(chromedp.SendKeys("#filter", "n54321"))
	b.shows("#count", "1 of 100,000 nodes")
	b.do(chromedp.Click("#rows a"))
	b.shows("#crumbs a", "root|many|n54321")
	b.shows("#rows a[aria-current]", "n54321")
}

func TestNamesAndDataStayTextAndACLsHold(t *testing.T) {
	const name, markup = `<img src=x onerror="document.title='ran'"> #?%41&`, `</pre><script>document.title='ran'</script>`
	b := open(t, 1)
	c, ctx := b.connect(), t.Context()
	must(c.Create(ctx, "/"+name, []byte(markup)))
	must(c.Create(ctx, "/binary", []byte{0, 0xff}))
	must(c.Create(ctx, "/private", []byte("for ann"), client.WithACL(client.DigestACL(client.PermAll, "ann", "pä:ss"))))
	must(lock.New(c, "/lock", named(markup)).Lock(ctx))

	b.do(chromedp.Navigate(b.url))
	b.shows("#rows a", name+"|binary|lock|private|zookeeper")
	b.do(chromedp.Click("#rows a"))
	b.shows("#node pre", markup)
	b.shows("#crumbs a", "root|"+name)
	b.shows("main img, main script", "")
	b.visit("/lock")
	b.shows("#line .who", markup)
	b.shows("title", "paddock")
	b.visit("/binary")
	b.shows("#node pre", "00 ff")
	b.visit("/missing")
	b.shows("#node", "There is no such node.")

	b.visit("/private")
	b.shows("#node", "Sign in to read this.")
	signIn := func(password string) {
		b.do(chromedp.Click("#account"), chromedp.SetValue("#user", "ann"), chromedp.SetValue("#password", password), chromedp.Click("#submit"))
	}
	signIn("wrong")
	b.shows("#node", "The ACL does not let you read this.")
	b.do(chromedp.Click("#account"))
	signIn("pä:ss")
	b.shows("#node pre", "for ann")
	b.do(chromedp.Click("#account"))
	b.shows("#node", "Sign in to read this.")
}

func TestAPageFromAnotherSiteGetsNowhere(t *testing.T) {
	b := open(t, 1)
	c := b.connect()
	must(c.Create(t.Context(), "/a", []byte("kept")))
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>") }))
	defer other.Close()

	b.do(chromedp.Navigate(other.URL))
	for path, options := range map[string]string{"a": "{}", "b": "{method: 'POST', mode: 'no-cors'}"} {
		if got := b.eval(fmt.Sprintf(`fetch('%s/v1/nodes/%s', %s).then(r => r.text(), () => 'refused')`, b.url, path, options)); got != "refused" {
			t.Errorf("a fetch of /%s gave %q", path, got)
		}
	}
	if _, made, err := c.Exists(t.Context(), "/b"); made || err != nil {
		t.Errorf("Exists(/b) = %v, %v", made, err)
	}
	b.do(chromedp.Navigate(strings.Replace(b.url, "127.0.0.1", "rebound.test", 1) + "/v1/nodes/a"))
	b.mentions("body", "admin.allowedHosts")
}
