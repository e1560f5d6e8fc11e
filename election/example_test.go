package election_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	e := election.New(c, "/elections/scheduler")
	err := e.Lead(ctx, []byte("host-1:9000"), func(ctx context.Context, term *election.Term) error {
		// Ctx ends before anyone else can lead, and the guard stops a write that comes too late.
		_, err := c.Txn(ctx, term.Guard(), client.CreateOp("/schedule", []byte("daily")))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("scheduled, and resigned")
	// Output: scheduled, and resigned
}

func ExampleElection_Observe() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	e := election.New(c, "/elections/scheduler")
	term, err := e.Campaign(ctx, []byte("host-1:9000"))
	if err != nil {
		log.Fatal(err)
	}

	for leader, err := range e.Observe(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if leader.Token == 0 {
			fmt.Println("no leader")
			break
		}
		fmt.Printf("the leader is at %s\n", leader.Data)
		if err := term.Resign(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// the leader is at host-1:9000
	// no leader
}
