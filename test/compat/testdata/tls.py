"""Reads a node over TLS, and prints its data or the name of the error."""
import sys

from kazoo.client import KazooClient

servers, authority, key_store, path = sys.argv[1:]
client = KazooClient(servers, use_ssl=True, ca=authority, certfile=key_store, keyfile=key_store)
client.start(timeout=30)
try:
    print(client.get(path)[0])
except Exception as error:
    print(type(error).__name__)
