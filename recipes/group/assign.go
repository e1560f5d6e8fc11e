package group

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// assign returns the member that should own each of partitions. Both lists are
// sorted, so that every process finds the same answer.
//
// Each partition ranks the members by a hash of the two names, which a join or a
// leave does not disturb, and goes to the first that has room. Shares differ by one at most.
func assign(partitions, members []string) map[string]string {
	if len(members) == 0 {
		return nil
	}
	seeds, load := make([]uint64, len(members)), make([]int, len(members))
	for i, id := range members {
		seeds[i] = hash(id)
	}
	share, spare := len(partitions)/len(members), len(partitions)%len(members)
	owners := make(map[string]string, len(partitions))
	for _, name := range partitions {
		best, bestRank, seed := -1, uint64(0), hash(name)
		for i := range members {
			hasRoom := load[i] < share || load[i] == share && spare > 0
			if rank := rand.NewPCG(seed, seeds[i]).Uint64(); hasRoom && rank >= bestRank {
				best, bestRank = i, rank
			}
		}
		if load[best]++; load[best] > share {
			spare--
		}
		owners[name] = members[best]
	}
	return owners
}

func hash(name string) uint64 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])
}
