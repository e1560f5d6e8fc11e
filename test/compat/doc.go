// Package compat tests that paddock can stand in for Apache ZooKeeper. It
// compares the two servers request by request, runs Debian's ZooKeeper clients
// against paddock, and runs the SDK on ZooKeeper and beside Curator and kazoo.
//
// The tests need Linux and the Debian packages in packages.txt:
//
//	apt-get install $(cat packages.txt)
//	go test -count=1 .
//
// With -seed and -steps the random comparison explores further. With
// -subject=zookeeper, ZooKeeper takes paddock's place, which tells a wrong test
// from a wrong server.
package compat
