package main

import "net/http"

// tables lists every row. Values have 100 bytes unless the name says otherwise.
func tables() []table {
	writes := func(targets ...float64) []row {
		targets = append(targets, 0, 0, 0)
		return []row{
			{name: "Writes, 24 sessions with 32 in flight", unit: perSecond, target: targets[0], run: pipelined(24, 32, 0, 100)},
			{name: "Writes, 64 sessions with 1 in flight", unit: perSecond, target: targets[1], run: pipelined(64, 1, 0, 100)},
			{name: "One client's write, median", unit: millis, target: targets[2], run: loneWrite(0.5)},
			{name: "One client's write, p99", unit: millis, target: targets[2], run: loneWrite(0.99)},
		}
	}
	reads := func(target float64) row {
		return row{name: "Reads, 24 sessions with 32 in flight", unit: perSecond, target: target, run: pipelined(24, 32, 100, 100)}
	}
	return []table{
		{"Wire, three members", shape{members: 3}, append(writes(4, 2, 1.25), reads(4),
			row{name: "90% reads, 24 sessions with 32 in flight", unit: perSecond, target: 4, run: pipelined(24, 32, 90, 100)},
			row{name: "Textbook lock, 9 contenders", unit: perSecond, target: 1.5, run: textbookLock(9)},
			row{name: "Writes of 0 bytes, 24 with 32 in flight", unit: perSecond, run: pipelined(24, 32, 0, 0)},
			row{name: "Writes of 10 kB, 24 with 4 in flight", unit: perSecond, run: pipelined(24, 4, 0, 10_000)},
			row{name: "Reads of 10 kB, 24 with 4 in flight", unit: perSecond, run: pipelined(24, 4, 100, 10_000)},
			row{name: "Writes of 1 MB, 6 sessions", unit: perSecond, run: pipelined(6, 1, 0, 1_000_000)},
			row{name: "Reads of 1 MB, 6 sessions", unit: perSecond, run: pipelined(6, 1, 100, 1_000_000)},
			row{name: "List 100,000 children", unit: millis, run: listing(100_000)},
			row{name: "Tell 10,000 watchers of a write", unit: millis, run: fanOut(10_000)},
		)},
		{"SDK, three members", shape{members: 3}, sdkRows()},
		{"Failover, three members", shape{members: 3}, []row{
			{name: "Leader kill to the next write", unit: millis, target: 5, cold: true, run: failover},
		}},
		{"Three members, 1 ms added to each sync", shape{members: 3, slowDisk: true}, writes()},
		{"Five members", shape{members: 5}, append(writes(), reads(0))},
		{"One server", shape{members: 1, http: true}, append(writes(), reads(0),
			row{name: "REST: GET, 16 clients", unit: perSecond, lone: true, run: rest(http.MethodGet, 16, 100)},
			row{name: "REST: PUT, 16 clients", unit: perSecond, lone: true, run: rest(http.MethodPut, 16, 100)},
			row{name: "REST: GET of 1 MB, 4 clients", unit: perSecond, lone: true, run: rest(http.MethodGet, 4, 1_000_000)},
			row{name: "REST: PUT of 1 MB, 4 clients", unit: perSecond, lone: true, run: rest(http.MethodPut, 4, 1_000_000)},
			row{name: "Command line: get (zkCli.sh)", unit: millis, run: command(1, "get PATH/0")},
			row{name: "Command line: ls of 100,000 children (zkCli.sh)", unit: millis, run: command(100_000, "ls PATH")},
		)},
		{"One server, TLS", shape{members: 1, secure: true}, append(writes(), reads(0))},
		{"One server, started afresh", shape{}, []row{
			{name: "Start to first write, empty", unit: millis, target: 10, cold: true, run: onOwnServer(0, startUp)},
			{name: "Start to first write, 300,000 nodes", unit: millis, target: 5, cold: true, run: onOwnServer(300_000, startUp)},
			{name: "Resident memory, 300,000 nodes", unit: mebibytes, target: 3, cold: true, run: onOwnServer(300_000, residentMemory)},
			{name: "Write p99 during a snapshot of 1,000,000 nodes", unit: millis, cold: true, run: onOwnServer(1_000_000, duringSnapshot)},
		}},
	}
}

func sdkRows() []row {
	// beside pairs a workload with the one of Curator.java; with no such, paddock runs alone.
	beside := func(name string, target float64, load workload, java string, clients, workers int) row {
		r := row{name: name, unit: perSecond, target: target, lone: java == "", run: sdk(load, clients, workers)}
		if !r.lone {
			r.curator = curator(java, clients, workers)
		}
		switch java {
		case "lock":
			r.etcd = onEtcd(clients, workers, etcdLock)
		case "own-lock":
			r.etcd = onEtcd(clients, workers, etcdOwnLock)
		case "election":
			r.etcd = onEtcd(clients, workers, etcdElection)
		}
		return r
	}
	return []row{
		beside("Lock and unlock, 64 goroutines on their own paths", 4, ownLock, "own-lock", 9, 64),
		beside("One lock, 9 contenders", 2, sharedLock, "lock", 9, 9),
		beside("One lock, 200 contenders", 2, sharedLock, "lock", 9, 200),
		beside("Lock and unlock alone", 1.5, sharedLock, "lock", 1, 1),
		beside("Increasing ids, 9 clients", 10, sequence, "counter", 9, 9),
		beside("Put, take and ack, 9 workers, 5,000 deep", 5, putTakeAck, "queue", 9, 9),
		beside("Get, 64 goroutines", 0, get, "get", 9, 64),
		beside("Set, 64 goroutines", 0, set, "set", 9, 64),
		beside("Read-write lock, 9 contenders, 90% reads", 0, rwLock, "rw-lock", 9, 9),
		beside("Semaphore of 3, 9 contenders", 0, semaphore, "semaphore", 9, 9),
		beside("Three locks together, 9 contenders", 0, multiLock, "multi-lock", 9, 9),
		beside("Campaign and resign, 9 candidates", 0, campaign, "election", 9, 9),
		beside("Set and lift a gate, 9 waiters", 0, gate, "gate", 9, 1),
		beside("Rounds of a double barrier, 9 parties", 0, doubleBarrier, "double-barrier", 9, 1),
		beside("Add to a counter, 9 clients", 0, add, "counter", 9, 9),
		beside("Unique names, 9 clients", 0, uniqueName, "name", 9, 9),
		beside("Register and withdraw a service, 9 clients", 0, register, "registry", 9, 9),
		beside("Join and leave a group, 9 clients", 0, join, "group", 9, 9),
		beside("Change a value until 9 clients have it", 0, liveConfig, "config", 9, 1),
		{name: "Load a cache of 100,000 nodes", unit: millis, run: onTree(100_000, sdk(loadCache, 1, 1)), curator: onTree(100_000, curator("cache", 1, 1))},
		beside("Ids from blocks, 9 clients", 0, blocks, "", 9, 9),
		beside("Claim and release a name, 9 clients", 0, claimName, "", 9, 9),
		beside("Take and give back a slot, 9 clients", 0, slot, "", 9, 9),
		beside("Take up and give back 100 partitions", 0, split, "", 1, 1),
	}
}
