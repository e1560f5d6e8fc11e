import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.*;
import java.util.concurrent.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.*;

/**
 * Runs Curator's recipes as told by lines of the form "verb kind path", and answers each with a
 * line that starts with "= ". "acquire" answers once it holds, however long that takes.
 */
public class Peer {
    static final Map<String, Callable<Void>> releases = new HashMap<>();
    static final long BRIEFLY = 200;
    static CuratorFramework curator;

    public static void main(String[] args) {
        curator = CuratorFrameworkFactory.newClient(args[0], new RetryForever(10));
        curator.start();
        try (Scanner in = new Scanner(System.in)) {
            while (in.hasNext()) System.out.println("= " + run(in.next(), in.next(), in.next()));
        } catch (Throwable e) {
            e.printStackTrace();
        }
        System.exit(0);
    }

    static Object run(String verb, String kind, String path) throws Exception {
        curator.blockUntilConnected();
        sync();
        return switch (verb) {
            case "try" -> take(kind, path, BRIEFLY);
            case "acquire" -> take(kind, path, 600_000);
            case "release" -> {
                releases.remove(path).call();
                yield "released";
            }
            case "leader" -> (kind.equals("latch") ? new LeaderLatch(curator, path).getLeader()
                    : selector(path, null, null).getLeader()).getId();
            case "add" -> add(path, Integer.parseInt(kind));
            case "register" -> {
                discovery(path).registerService(ServiceInstance.<Object>builder().name(kind).id("java-1")
                        .address("192.0.2.1").port(81).payload("from java").uriSpec(new UriSpec("http://{address}:{port}")).build());
                yield "registered";
            }
            case "find" -> discovery(path).queryForInstances(kind).stream()
                    .map(i -> i.getId() + " " + i.buildUriSpec() + " " + i.getPayload()).sorted().toList();
            default -> throw new IllegalArgumentException(verb);
        };
    }

    /** Catches up with what the test has written through another member. */
    static void sync() throws Exception {
        CountDownLatch done = new CountDownLatch(1);
        curator.sync().inBackground((client, event) -> done.countDown()).forPath("/");
        done.await();
    }

    static String take(String kind, String path, long millis) throws Exception {
        boolean held;
        Callable<Void> release;
        if (kind.equals("latch")) {
            LeaderLatch latch = new LeaderLatch(curator, path, "java");
            stand(path, millis, () -> { latch.start(); return null; });
            held = latch.await(millis, MILLISECONDS);
            release = () -> { latch.close(); return null; };
        } else if (kind.equals("selector")) {
            CountDownLatch elected = new CountDownLatch(1), resign = new CountDownLatch(1);
            LeaderSelector selector = selector(path, elected, resign);
            stand(path, millis, () -> { selector.start(); return null; });
            held = elected.await(millis, MILLISECONDS);
            release = () -> { selector.close(); resign.countDown(); return null; };
        } else {
            InterProcessReadWriteLock pair = new InterProcessReadWriteLock(curator, path);
            InterProcessMutex lock = kind.equals("mutex") ? new InterProcessMutex(curator, path)
                    : kind.equals("read") ? pair.readLock() : pair.writeLock();
            if (!lock.acquire(millis, MILLISECONDS)) return "refused";
            held = true;
            release = () -> { lock.release(); return null; };
        }
        if (held) releases.put(path, release);
        else release.call();
        return held ? "held" : "refused";
    }

    /** Starts a candidate. A brief wait counts from when it is in line, or a refusal would prove nothing. */
    static void stand(String path, long millis, Callable<Void> start) throws Exception {
        if (millis != BRIEFLY) {
            start.call();
            return;
        }
        int before = curator.getChildren().forPath(path).size();
        start.call();
        while (curator.getChildren().forPath(path).size() == before) Thread.sleep(5);
    }

    static LeaderSelector selector(String path, CountDownLatch elected, CountDownLatch resign) {
        LeaderSelector selector = new LeaderSelector(curator, path, new LeaderSelectorListenerAdapter() {
            public void takeLeadership(CuratorFramework client) throws InterruptedException {
                elected.countDown();
                resign.await();
            }
        });
        selector.setId("java");
        return selector;
    }

    /** Adds 1 so many times, and returns the value afterwards. */
    static long add(String path, int times) throws Exception {
        DistributedAtomicLong counter = new DistributedAtomicLong(curator, path, new RetryForever(1));
        for (int i = 0; i < times; i++) counter.increment();
        return counter.get().postValue();
    }

    static ServiceDiscovery<Object> discovery(String path) throws Exception {
        ServiceDiscovery<Object> discovery = ServiceDiscoveryBuilder.builder(Object.class).client(curator).basePath(path).build();
        discovery.start();
        return discovery;
    }
}
