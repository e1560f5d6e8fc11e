package dashboard

import (
	"context"
	"flag"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/lock"
)

var picture = flag.String("picture", "", "write a screenshot of a busy ensemble to this `file`")

func TestPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("needs -picture")
	}
	b := open(t, 3)
	c, ctx := b.connect(), t.Context()
	var asks []func(context.Context) error
	for i := range 5 {
		asks = append(asks, asking(lock.New(b.connect(), "/locks/nightly-report", named(fmt.Sprintf("%d@worker-%d", 4021+i*317, 1+i*3%5))).Lock))
	}
	b.queueUp("/locks/nightly-report", asks...)
	must(c.Create(ctx, "/settings", make([]byte, 200)))
	b.do(chromedp.Navigate(b.url + "/#/locks/nightly-report"))

	load, stop := context.WithTimeout(ctx, 40*time.Second)
	defer stop()
	var loading sync.WaitGroup
	loading.Go(func() {
		for began := time.Now(); load.Err() == nil; time.Sleep(20 * time.Millisecond) {
			var ops []client.Op
			for i := range int(40 + 25*math.Sin(time.Since(began).Seconds()/4)) {
				if ops = append(ops, client.GetOp("/settings")); i%4 == 0 {
					ops = append(ops, client.SetOp("/settings", make([]byte, 200), -1))
				}
			}
			c.Batch(load, ops...)
		}
	})
	defer loading.Wait()
	b.until(texts("#rate .x span:first-child"), func(age string) bool { return age >= "35 s ago" })
	b.shows("#health", "Healthy")
	b.photograph(*picture)
}
