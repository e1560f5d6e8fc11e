import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.*;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.framework.state.SessionConnectionStateErrorPolicy;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.*;
import org.apache.zookeeper.data.Stat;

/**
 * Takes up Curator's recipes on two sessions, prints "ready", and waits for a line while the
 * test kills servers. Then it checks that everything held, and prints "done".
 */
public class Recipes {
    static final ExecutorService pool = Executors.newCachedThreadPool();
    static CuratorFramework a, b;

    /** What a recipe checks once the servers have been killed. */
    interface After {
        void check() throws Exception;
    }

    public static void main(String[] args) {
        try {
            a = connect(args[0]);
            b = connect(args[0]);
            long session = zk(a).getSessionId();
            List<After> checks = List.of(contention(), mutex(), readWriteLock(), semaphore(), latch(),
                    barriers(), cache(), queue(), sharedCount(), group(), plainClient());
            System.out.println("ready");
            new Scanner(System.in).nextLine();
            for (After after : checks) after.check();
            check(zk(a).getSessionId() == session, "the session is the same");
            System.out.println("done");
        } catch (Throwable e) {
            e.printStackTrace();
        }
        System.exit(0);
    }

    /** Two workers add to a number under a mutex, with no version check, while servers die. */
    static After contention() throws Exception {
        a.create().forPath("/sum", bytes("0"));
        AtomicBoolean stop = new AtomicBoolean();
        List<Future<Integer>> workers = new ArrayList<>();
        for (CuratorFramework c : List.of(a, b)) {
            InterProcessMutex mutex = new InterProcessMutex(c, "/sum-lock");
            workers.add(pool.submit(() -> {
                int added = 0;
                do {
                    mutex.acquire();
                    c.setData().forPath("/sum", bytes("" + (Integer.parseInt(read(c, "/sum")) + 1)));
                    mutex.release();
                    added++;
                } while (!stop.get());
                return added;
            }));
        }
        return () -> {
            stop.set(true);
            int added = 0;
            for (Future<Integer> worker : workers) added += worker.get(20, SECONDS);
            String want = "" + added;
            eventually(() -> read(a, "/sum").equals(want), "no addition is lost");
        };
    }

    static After mutex() throws Exception {
        return excludes(new InterProcessMutex(a, "/mutex"), new InterProcessMutex(b, "/mutex"));
    }

    static After readWriteLock() throws Exception {
        return excludes(new InterProcessReadWriteLock(a, "/rw").readLock(), new InterProcessReadWriteLock(b, "/rw").writeLock());
    }

    static After semaphore() throws Exception {
        return excludes(new InterProcessSemaphoreMutex(a, "/semaphore"), new InterProcessSemaphoreMutex(b, "/semaphore"));
    }

    static After excludes(InterProcessLock holder, InterProcessLock rival) throws Exception {
        holder.acquire();
        check(!rival.acquire(10, MILLISECONDS), "the rival is refused");
        Future<Boolean> waiter = pool.submit(() -> rival.acquire(120, SECONDS));
        return () -> {
            check(!waiter.isDone(), "the rival still waits");
            holder.release();
            check(waiter.get(20, SECONDS), "the rival is next");
        };
    }

    static After latch() throws Exception {
        LeaderLatch first = new LeaderLatch(a, "/latch", "a"), second = new LeaderLatch(b, "/latch", "b");
        first.start();
        check(first.await(20, SECONDS), "a leads");
        second.start();
        eventually(() -> second.getParticipants().size() == 2, "b stands");
        return () -> {
            eventually(() -> first.hasLeadership() != second.hasLeadership(), "one leads");
            first.close();
            check(second.await(20, SECONDS), "b takes over");
        };
    }

    static After barriers() throws Exception {
        new DistributedBarrier(a, "/gate").setBarrier();
        Future<Boolean> gate = pool.submit(() -> new DistributedBarrier(b, "/gate").waitOnBarrier(120, SECONDS));
        return () -> {
            check(!gate.isDone(), "the gate is shut");
            new DistributedBarrier(a, "/gate").removeBarrier();
            check(gate.get(20, SECONDS), "the gate opens");
            DistributedDoubleBarrier first = new DistributedDoubleBarrier(a, "/double", 2), second = new DistributedDoubleBarrier(b, "/double", 2);
            Future<Boolean> other = pool.submit(() -> second.enter(20, SECONDS));
            check(first.enter(20, SECONDS) && other.get(), "both enter");
            other = pool.submit(() -> second.leave(20, SECONDS));
            check(first.leave(20, SECONDS) && other.get(), "both leave");
        };
    }

    static After cache() throws Exception {
        a.create().creatingParentContainersIfNeeded().forPath("/cache/deep/old", bytes("1"));
        CuratorCache cache = CuratorCache.build(b, "/cache");
        cache.start();
        Callable<String> cached = () -> cache.stream().filter(node -> node.getData() != null && node.getData().length > 0)
                .map(node -> node.getPath() + "=" + new String(node.getData())).sorted().toList().toString();
        eventually(() -> cached.call().equals("[/cache/deep/old=1]"), "the cache fills");
        return () -> {
            a.transaction().forOperations(
                    a.transactionOp().delete().forPath("/cache/deep/old"),
                    a.transactionOp().create().forPath("/cache/deep/new", bytes("2")),
                    a.transactionOp().setData().forPath("/cache", bytes("3")));
            eventually(() -> cached.call().equals("[/cache/deep/new=2, /cache=3]"), "the cache follows");
            cache.close();
        };
    }

    static After queue() throws Exception {
        SimpleDistributedQueue producer = new SimpleDistributedQueue(a, "/queue"), consumer = new SimpleDistributedQueue(b, "/queue");
        producer.offer(bytes("1"));
        return () -> {
            producer.offer(bytes("2"));
            check(new String(consumer.take()).equals("1") && new String(consumer.take()).equals("2"), "items come in order");
        };
    }

    static After sharedCount() throws Exception {
        SharedCount first = new SharedCount(a, "/count", 1), second = new SharedCount(b, "/count", 1);
        first.start();
        second.start();
        return () -> {
            first.setCount(7);
            eventually(() -> second.getCount() == 7, "the count is shared");
        };
    }

    static After group() throws Exception {
        GroupMember first = new GroupMember(a, "/group", "a"), second = new GroupMember(b, "/group", "b");
        first.start();
        second.start();
        eventually(() -> second.getCurrentMembers().size() == 2, "both join");
        return () -> {
            check(second.getCurrentMembers().size() == 2, "both stay");
            first.close();
            eventually(() -> second.getCurrentMembers().size() == 1, "one leaves");
        };
    }

    /** Calls of ZooKeeper's own client that no recipe makes. */
    static After plainClient() throws Exception {
        var open = ZooDefs.Ids.OPEN_ACL_UNSAFE;
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        Watcher watcher = event -> {
            if (event.getPath() != null) events.add(event.getType() + " " + event.getPath());
        };
        zk(a).addWatch("/plain", watcher, AddWatchMode.PERSISTENT);
        return () -> {
            ZooKeeper zk = zk(a);
            zk.create("/plain", null, open, CreateMode.PERSISTENT_WITH_TTL, new Stat(), 600_000);
            zk.multi(List.of(Op.check("/plain", 0), Op.create("/plain/box", bytes("x"), open, CreateMode.CONTAINER)));
            check("NodeCreated /plain".equals(events.poll(20, SECONDS)), "the watch was restored");
            check("NodeChildrenChanged /plain".equals(events.poll(20, SECONDS)), "the watch stays");
            zk.removeAllWatches("/plain", Watcher.WatcherType.Any, false);
            List<OpResult> reads = zk.multi(List.of(Op.getChildren("/plain"), Op.getData("/missing")));
            check(((OpResult.GetChildrenResult) reads.get(0)).getChildren().equals(List.of("box")), "multiRead lists");
            check(((OpResult.ErrorResult) reads.get(1)).getErr() == -101, "multiRead fails alone");
            try {
                zk.multi(List.of(Op.delete("/plain/box", -1), Op.check("/plain", 9)));
                check(false, "a failed multi throws");
            } catch (KeeperException.BadVersionException e) {
                check(zk.getAllChildrenNumber("/plain") == 1, "a failed multi changes nothing");
            }
        };
    }

    static CuratorFramework connect(String servers) throws Exception {
        CuratorFramework c = CuratorFrameworkFactory.builder().connectString(servers).retryPolicy(new RetryForever(50))
                .connectionStateErrorPolicy(new SessionConnectionStateErrorPolicy()).build();
        c.start();
        c.blockUntilConnected();
        return c;
    }

    static ZooKeeper zk(CuratorFramework c) throws Exception {
        return c.getZookeeperClient().getZooKeeper();
    }

    static byte[] bytes(String text) {
        return text.getBytes();
    }

    static String read(CuratorFramework c, String path) throws Exception {
        return new String(c.getData().forPath(path));
    }

    static void check(boolean holds, String what) {
        if (!holds) throw new AssertionError("not so: " + what);
    }

    static void eventually(Callable<Boolean> holds, String what) throws Exception {
        for (int i = 0; !holds.call(); i++) {
            check(i < 1000, what);
            Thread.sleep(20);
        }
    }
}
