#!/bin/sh
# Remakes the archives here, each a data directory written by Debian's
# ZooKeeper 3.8.0. Needs the packages zookeeper, default-jdk and python3.
set -eu
cd "$(dirname "$0")"

record() {
	name=$1
	shift
	dir=$(mktemp -d)
	java -Xmx256m -XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar:/usr/share/java/snappy-java.jar \
		-Dzookeeper.snapCount=120 -Dzookeeper.preAllocSize=16 -Dzookeeper.extendedTypesEnabled=true \
		"$@" Record.java "$dir"
	python3 -m zipfile -c "$name.zip" "$dir/version-2" "$dir/tree.txt"
	rm -r "$dir"
}

record plain
record gz -Dzookeeper.snapshot.compression.method=gz
record snappy -Dzookeeper.snapshot.compression.method=snappy
# These settings give the formats of ZooKeeper 3.4 and 3.5.
record nodigest -Dzookeeper.digest.enabled=false -Dzookeeper.closeSessionTxn.enabled=false
