// Package sim is the simulation: whole ensembles and SDK clients, in memory and in
// fake time, under a seeded schedule of faults. The servers are the production
// code, and package trial does the clients' work and judges it. It consists of tests.
//
//	go test ./server/internal/sim -schedules 10000 -first 1 -timeout 0
//
// A seed fixes the ensemble, the faults and the workers' choices. It does not fix
// the order of goroutines or Raft's timeouts, so to meet a failure again, repeat
// its seed with -count.
package sim
