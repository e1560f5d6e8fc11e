"""Takes up kazoo's recipes on two sessions, one of them with SASL, prints "ready", and waits for
a line while the test kills servers. Then it checks that everything held, and prints "done".

Each recipe is a generator that yields where the servers are killed.
"""
import sys
import time

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError, RuntimeInconsistency
from kazoo.recipe.cache import TreeCache
from kazoo.security import make_acl, make_digest_acl

RETRY = {"max_tries": -1, "delay": 0.05, "max_delay": 0.2}


def connect(**options):
    client = KazooClient(sys.argv[1], timeout=30, connection_retry=RETRY, command_retry=RETRY, **options)
    client.start(timeout=30)
    return client


def sasl(password):
    return {"mechanism": "DIGEST-MD5", "username": "ann", "password": password}


def eventually(holds):
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def refuses(error, call, *args):
    try:
        call(*args)
    except error:
        return True
    return False


def sessions(a, b):
    ids = a.client_id, b.client_id
    a.create("/me", ephemeral=True)
    yield
    eventually(lambda: a.connected and b.connected)
    assert (a.client_id, b.client_id) == ids
    assert b.exists("/me").ephemeralOwner == a.client_id[0]
    assert a.server_version() >= (3, 8, 0)
    assert a.command(b"ruok") == "imok" and a.command(b"isro") == "rw"


def acls(a, b):
    a.create("/sasl", b"a", acl=[make_acl("auth", "", all=True)])
    b.create("/digest", b"b", acl=[make_digest_acl("bob", "b", all=True)])
    yield
    assert [tuple(acl.id) for acl in a.get_acls("/sasl")[0]] == [("sasl", "ann")]
    assert a.get("/sasl")[0] == b"a" and refuses(NoAuthError, b.get, "/sasl")
    assert b.get("/digest")[0] == b"b" and refuses(NoAuthError, a.get, "/digest")
    impostor = KazooClient(sys.argv[1], sasl_options=sasl("wrong"))
    states = []
    impostor.add_listener(states.append)
    impostor.start_async()
    eventually(lambda: "LOST" in states)


def excludes(holder, rival):
    assert holder.acquire()
    yield
    assert not rival.acquire(blocking=False)
    holder.release()
    assert rival.acquire(timeout=20)


def watches(a, b):
    a.create("/watched", b"1")
    b.sync("/watched")
    values, children = [], []
    b.DataWatch("/watched", lambda data, stat: values.append(data))
    b.ChildrenWatch("/watched", children.append)
    cache = TreeCache(b, "/watched")
    cache.start()
    yield
    a.set("/watched", b"2")
    a.create("/watched/child", b"3")
    eventually(lambda: values[-1] == b"2" and children[-1] == ["child"])
    eventually(lambda: getattr(cache.get_data("/watched/child"), "data", None) == b"3")


def queue_and_counter(a, b):
    a.LockingQueue("/queue").put_all([b"1", b"2"])
    counter = a.Counter("/counter")
    counter += 2
    yield
    queue = b.LockingQueue("/queue")
    assert queue.get(20) == b"1" and queue.consume() and queue.get(20) == b"2"
    counter = b.Counter("/counter")
    counter += 3
    assert counter.value == 5


def transactions(a, b):
    path, stat = a.create("/txn", b"", include_data=True)
    yield
    failed = a.transaction()
    failed.create("/txn/x")
    failed.check(path, stat.version + 1)
    failed.delete("/txn/x")
    assert [type(e) for e in failed.commit()] == [RolledBackError, BadVersionError, RuntimeInconsistency]
    with a.transaction() as txn:
        txn.create("/txn/n-", sequence=True)
        txn.set_data(path, b"1", stat.version)
    assert a.get_children(path) == ["n-0000000000"]


def main():
    a, b = connect(sasl_options=sasl("a b")), connect(auth_data=[("digest", "bob:b")])
    recipes = [recipe(a, b) for recipe in (sessions, acls, watches, queue_and_counter, transactions)] + [
        excludes(a.Lock("/lock"), b.Lock("/lock")),
        excludes(a.ReadLock("/rw"), b.WriteLock("/rw")),
        excludes(a.Semaphore("/semaphore"), b.Semaphore("/semaphore")),
    ]
    for recipe in recipes:
        next(recipe)
    print("ready")
    input()
    for recipe in recipes:
        next(recipe, None)
    print("done")


main()
