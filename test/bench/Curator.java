import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryNTimes;
import org.apache.curator.x.discovery.*;
import org.apache.zookeeper.CreateMode;

/**
 * Curator's side of the SDK rows; each workload mirrors the one of its name in recipes.go.
 * A line of input is "workload servers root clients workers millis shrink", and the answer is steps per second.
 */
public class Curator {
    interface Step { void run() throws Exception; }

    static final byte[] VALUE = new byte[100];
    static final ExecutorService THREADS = Executors.newCachedThreadPool();

    final List<CuratorFramework> clients = new ArrayList<>();
    final List<AutoCloseable> open = new ArrayList<>();
    String root;
    int shrink;

    public static void main(String[] args) throws Exception {
        for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
            Curator run = new Curator();
            String workload = in.next();
            String[] servers = in.next().split(",");
            run.root = in.next();
            int clients = in.nextInt(), workers = in.nextInt(), millis = in.nextInt();
            run.shrink = in.nextInt();
            try {
                run.connect(servers, clients);
                List<Step> steps = new ArrayList<>();
                for (int i = 0; i < workers; i++) steps.add(run.step(workload, run.clients.get(i % clients), i));
                double rate = rate(steps, millis);
                Collections.reverse(run.open);
                for (AutoCloseable c : run.open) c.close();
                System.out.println(rate);
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        }
        System.exit(0);
    }

    void connect(String[] servers, int n) throws Exception {
        for (int i = 0; i < n; i++) {
            CuratorFramework c = CuratorFrameworkFactory.builder().connectString(servers[i % servers.length])
                .ensembleTracker(false).retryPolicy(new RetryNTimes(3, 100)).build();
            c.start();
            c.blockUntilConnected();
            clients.add(c);
            open.add(c);
        }
    }

    static double rate(List<Step> steps, int millis) throws Exception {
        LongAdder done = new LongAdder();
        long start = System.nanoTime(), end = start + millis * 1_000_000L;
        List<Step> loops = new ArrayList<>();
        for (Step step : steps) loops.add(() -> {
            for (step.run(); System.nanoTime() < end; step.run()) done.increment();
        });
        together(loops);
        return done.sum() > steps.size() ? done.sum() * 1000.0 / millis : (done.sum() + steps.size()) * 1e9 / (System.nanoTime() - start);
    }

    static void together(List<Step> steps) throws Exception {
        List<Future<?>> all = new ArrayList<>();
        for (Step step : steps) all.add(THREADS.submit(() -> { step.run(); return null; }));
        for (Future<?> f : all) f.get();
    }

    static Step cycle(InterProcessLock lock) {
        return () -> { lock.acquire(); lock.release(); };
    }

    Step step(String workload, CuratorFramework c, int worker) throws Exception {
        String own = root + "/" + worker;
        AtomicLong round = new AtomicLong();
        switch (workload) {
        case "get":
            c.create().creatingParentsIfNeeded().forPath(own, VALUE);
            return () -> c.getData().forPath(own);
        case "set":
            c.create().creatingParentsIfNeeded().forPath(own, VALUE);
            return () -> c.setData().forPath(own, VALUE);
        case "lock":
            return cycle(new InterProcessMutex(c, root));
        case "own-lock":
            return cycle(new InterProcessMutex(c, own));
        case "rw-lock":
            InterProcessReadWriteLock rw = new InterProcessReadWriteLock(c, root);
            return () -> cycle(round.incrementAndGet() % 10 == 0 ? rw.writeLock() : rw.readLock()).run();
        case "multi-lock":
            return cycle(new InterProcessMultiLock(c, List.of(root + "/a", root + "/b", root + "/c")));
        case "semaphore":
            InterProcessSemaphoreV2 semaphore = new InterProcessSemaphoreV2(c, root, 3);
            return () -> semaphore.acquire().close();
        case "election":
            return () -> {
                try (LeaderLatch latch = new LeaderLatch(c, root, "host")) { latch.start(); latch.await(); }
            };
        case "gate":
            return () -> {
                DistributedBarrier gate = new DistributedBarrier(c, root);
                gate.setBarrier();
                List<Step> parties = new ArrayList<>();
                for (CuratorFramework party : clients) parties.add(new DistributedBarrier(party, root)::waitOnBarrier);
                parties.add(gate::removeBarrier);
                together(parties);
            };
        case "double-barrier":
            return () -> {
                String path = root + "/" + round.incrementAndGet(); // it cannot be used twice
                List<Step> parties = new ArrayList<>();
                for (CuratorFramework party : clients) parties.add(() -> {
                    DistributedDoubleBarrier barrier = new DistributedDoubleBarrier(party, path, clients.size());
                    barrier.enter();
                    barrier.leave();
                });
                together(parties);
            };
        case "queue":
            SimpleDistributedQueue queue = new SimpleDistributedQueue(c, root);
            if (worker == 0) together(Collections.nCopies(10, () -> {
                for (int i = 0; i < 500 / shrink; i++) queue.offer(VALUE);
            }));
            return () -> { queue.offer(VALUE); queue.take(); };
        case "counter":
            DistributedAtomicLong counter = new DistributedAtomicLong(c, root, new RetryNTimes(1000, 1));
            return () -> { while (!counter.increment().succeeded()); };
        case "name":
            return () -> c.create().creatingParentsIfNeeded().withMode(CreateMode.PERSISTENT_SEQUENTIAL).forPath(root + "/worker-");
        case "registry":
            ServiceDiscovery<Void> registry = ServiceDiscoveryBuilder.builder(Void.class).client(c).basePath(root).build();
            registry.start();
            open.add(registry);
            ServiceInstance<Void> instance = ServiceInstance.<Void>builder().name("api").address("10.0.0.1").port(80).build();
            return () -> { registry.registerService(instance); registry.unregisterService(instance); };
        case "group":
            return () -> {
                try (PersistentNode member = new PersistentNode(c, CreateMode.EPHEMERAL, false, own, VALUE)) {
                    member.start();
                    member.waitForInitialCreate(1, TimeUnit.MINUTES);
                }
            };
        case "config":
            c.create().forPath(root, "0".getBytes());
            Semaphore changed = new Semaphore(0);
            for (CuratorFramework reader : clients) {
                CuratorCache value = CuratorCache.build(reader, root, CuratorCache.Options.SINGLE_NODE_CACHE);
                value.listenable().addListener((type, before, after) -> changed.release());
                value.start();
                open.add(value);
            }
            changed.acquire(clients.size());
            return () -> {
                c.setData().forPath(root, Long.toString(round.incrementAndGet()).getBytes());
                changed.acquire(clients.size());
            };
        case "cache":
            return () -> {
                try (CuratorCache cache = CuratorCache.build(c, root)) {
                    CountDownLatch loaded = new CountDownLatch(1);
                    cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(loaded::countDown).build());
                    cache.start();
                    loaded.await();
                }
            };
        default:
            throw new IllegalArgumentException("no workload " + workload);
        }
    }
}
