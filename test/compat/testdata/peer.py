"""Takes kazoo's locks as told by lines of the form "verb kind path", like Peer.java.

The kind "stock" is kazoo's Lock as it comes; "extra" also respects Curator's node names.
"""
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=30)
locks = {}
for line in sys.stdin:
    verb, kind, path = line.split()
    if verb == "release":
        locks.pop(path).release()
        print("= released")
        continue
    lock = client.Lock(path, extra_lock_patterns=["-lock-"] if kind == "extra" else [])
    if lock.acquire(blocking=verb == "acquire"):
        locks[path] = lock
        print("= held")
    else:
        print("= refused")
