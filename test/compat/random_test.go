package compat

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/test/internal/cluster"
)

var (
	seedFlag  = flag.Uint64("seed", 1, "the first seed of the random comparison")
	stepsFlag = flag.Int("steps", 6000, "the length of the random comparison")
)

// stepsPerSeed is short because a tree soon fills with nodes that few may touch.
const stepsPerSeed = 500

// mustSee lists outcomes without which a comparison proves too little. "error"
// is an entry of a multi or multiRead.
const mustSee = `create OK,create2 OK,createContainer OK,createTTL OK,delete OK,setData OK,setACL OK,multi OK,check OK,
exists OK,getData OK,getACL OK,getChildren OK,getChildren2 OK,getAllChildrenNumber OK,getEphemerals OK,multiRead OK,
addWatch OK,checkWatches OK,removeWatches OK,setWatches OK,setWatches2 OK,auth OK,sasl OK,whoAmI OK,sync OK,ping OK,
closeSession OK,auth AuthFailed,checkWatches NoWatcher,removeWatches NoWatcher,
create NodeExists,create NoNode,create NoAuth,create BadArguments,create InvalidACL,create NoChildrenForEphemerals,
delete NotEmpty,delete BadVersion,delete NoAuth,setData BadVersion,setData NoAuth,setData BadArguments,setACL BadVersion,
setACL NoAuth,setACL InvalidACL,getData NoAuth,getACL NoAuth,exists NoNode,error OK,error NoAuth,error RuntimeInconsistency,
event created,event deleted,event changed,event children`

// The reference is always one ZooKeeper server: three members must look like one
// to clients that are spread over them and move between them.
func TestRandomRequestsGetZooKeepersAnswers(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprintf("members=%d", size), func(t *testing.T) {
			got, want := start(t, subject(), size, nil), start(t, cluster.ZooKeeper, 1, nil)
			seen := map[string]int{}
			for i := range uint64(max(1, *stepsFlag/stepsPerSeed)) {
				seed := *seedFlag + i
				if err := compare(t.Context(), got.Addrs(), want.Addrs(), fmt.Sprint("/r", seed), seed, stepsPerSeed, seen); err != nil {
					t.Fatal(err)
				}
			}
			for outcome := range strings.SplitSeq(mustSee, ",") {
				if outcome = strings.TrimSpace(outcome); seen[outcome] == 0 {
					t.Errorf("no request had the outcome %q", outcome)
				}
			}
		})
	}
}
