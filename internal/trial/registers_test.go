package trial

import (
	"math"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/paddock-zk/paddock/client"
)

func TestWhichHistoriesAreLinearizable(t *testing.T) {
	did := func(kind accessKind, value string, version int32) access {
		return access{kind, client.AnyVersion, register{value, version}}
	}
	maybe := func(value string) access { return did(unknownWrite, value, 0) }
	for name, tc := range map[string]struct {
		steps []access // one after another
		legal bool
	}{
		"an unknown write never lands": {[]access{maybe("a"), did(wrote, "b", 1), did(read, "b", 1)}, true},
		"it lands late":                {[]access{maybe("a"), did(wrote, "b", 1), did(read, "a", 2)}, true},
		"it lands unseen":              {[]access{maybe("a"), maybe("b"), did(wrote, "c", 2)}, true},
		"it explains a refusal":        {[]access{maybe("a"), {kind: refused}, did(read, "a", 1)}, true},
		"it lands twice":               {[]access{maybe("a"), did(read, "a", 2)}, false},
		"it lands before its call":     {[]access{did(read, "a", 1), maybe("a")}, false},
		"a stale read":                 {[]access{did(wrote, "a", 1), did(read, "", 0)}, false},
		"a lost write":                 {[]access{did(wrote, "a", 1), did(wrote, "b", 1)}, false},
		"a refusal without a rival":    {[]access{{kind: refused}}, false},
	} {
		var r registers
		for i, a := range tc.steps {
			op := porcupine.Operation{Input: a, Call: int64(2 * i), Return: int64(2*i + 1)}
			if a.kind == unknownWrite {
				op.Return = math.MaxInt64
			}
			r.history[0] = append(r.history[0], op)
		}
		if err := r.judge(); (err == nil) != tc.legal {
			t.Errorf("%s: %v", name, err)
		}
	}
}
