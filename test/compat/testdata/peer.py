"""Takes kazoo's locks as told by lines of the form "verb kind path", like Peer.java.

The kind "stock" is kazoo's Lock as it comes; "extra" also respects Curator's node names.
"""
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
locks = {}
for line in sys.stdin:
    verb, kind, path = line.split()
    if verb == "release":
        locks.pop(path).release()
        print("= released")
        continue
    locks[path] = client.Lock(path, extra_lock_patterns=["-lock-"] if kind == "extra" else [])
    print("= held" if locks[path].acquire(blocking=verb == "acquire") else "= refused")
