import java.io.File;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.concurrent.*;
import org.apache.jute.OutputArchive;
import org.apache.zookeeper.*;
import org.apache.zookeeper.data.*;
import org.apache.zookeeper.server.*;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Runs Apache ZooKeeper in args[0] under random load, then lists in tree.txt what a client sees. */
public class Record {
    static final List<ACL> OPEN = ZooDefs.Ids.OPEN_ACL_UNSAFE;
    static final Random random = new Random(1);

    public static void main(String[] args) throws Exception {
        File dir = new File(args[0]);
        FileTxnSnapLog files = new FileTxnSnapLog(dir, dir);
        ZooKeeperServer server = new ZooKeeperServer(files, 2000, "");
        // A slow walk lets writes overtake the snapshot, as they do in a large tree.
        server.setZKDatabase(new ZKDatabase(files) {
            @Override public DataTree createDataTree() {
                return new DataTree() {
                    @Override public void serializeNodeData(OutputArchive out, String path, DataNode node) throws java.io.IOException {
                        java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
                        super.serializeNodeData(out, path, node);
                    }
                };
            }
        });
        ServerCnxnFactory listener = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
        listener.startup(server);
        String addr = "127.0.0.1:" + listener.getLocalPort();
        ZooKeeper zk = null;
        for (int round = 0; round < 8; round++) {
            if (zk != null) zk.close();
            if (round == 4) server.setZxid(1L << 32); // as after an election
            zk = new ZooKeeper(addr, 30000, event -> {});
            zk.addAuthInfo("digest", "ann:pw".getBytes());
            for (int i = 0; i < 80; i++) {
                try {
                    write(zk);
                } catch (KeeperException refused) {
                    // Failed writes are logged too.
                }
            }
        }
        zk.create("/container", null, OPEN, CreateMode.CONTAINER);
        zk.create("/ttl", new byte[0], OPEN, CreateMode.PERSISTENT_WITH_TTL, new Stat(), 1L << 39);
        zk.create("/ephemeral", null, OPEN, CreateMode.EPHEMERAL);
        zk.create("/caf\u00e9", "last".getBytes(), OPEN, CreateMode.PERSISTENT);
        try (PrintWriter out = new PrintWriter(new File(dir, "tree.txt"), "UTF-8")) {
            list(zk, "/", out);
        }
        Thread.sleep(1000); // for the snapshot under way
        Runtime.getRuntime().halt(0);
    }

    static void write(ZooKeeper zk) throws Exception {
        String path = path();
        switch (random.nextInt(12)) {
            case 0, 1 -> zk.create(path, data(), acl(), CreateMode.PERSISTENT);
            case 2 -> zk.create(path + "-", data(), acl(), CreateMode.PERSISTENT_SEQUENTIAL, new Stat());
            case 3 -> zk.create(path + "e", data(), acl(), CreateMode.EPHEMERAL);
            case 4 -> zk.create(path, data(), acl(), CreateMode.CONTAINER);
            case 5 -> zk.create(path + "t", data(), acl(), CreateMode.PERSISTENT_WITH_TTL, new Stat(), 1L << 39);
            case 6 -> zk.delete(path + List.of("", "e", "t").get(random.nextInt(3)), -1);
            case 7 -> zk.setData(random.nextInt(9) == 0 ? "/" : path, data(), -1);
            case 8 -> zk.setACL(path, acl(), -1);
            case 9 -> zk.multi(List.of(Op.delete(path, -1), Op.create(path, data(), acl(), CreateMode.PERSISTENT)));
            default -> zk.multi(List.of(Op.setData(path, data(), -1),
                Op.create(path + "/m", data(), acl(), CreateMode.EPHEMERAL_SEQUENTIAL), Op.check(path(), -1)));
        }
    }

    static String path() {
        return "/" + random.nextInt(4) + (random.nextBoolean() ? "/" + random.nextInt(3) : "");
    }

    static byte[] data() {
        int size = random.nextInt(10) - 1;
        if (size < 0) return null;
        byte[] data = new byte[size];
        random.nextBytes(data);
        return data;
    }

    static List<ACL> acl() {
        if (random.nextBoolean()) return OPEN;
        return Arrays.asList(new ACL(31, new Id("auth", "")), new ACL(1, new Id("ip", "10.0.0." + random.nextInt(200))));
    }

    static void list(ZooKeeper zk, String path, PrintWriter out) throws Exception {
        Stat s = new Stat();
        byte[] data = zk.getData(path, false, s);
        if (s.getEphemeralOwner() != 0 || path.equals("/zookeeper")) return;
        out.printf("%s %s %x %x %x %d %d %d %d %d", path, data == null ? "null" : "0x" + HexFormat.of().formatHex(data),
            s.getCzxid(), s.getMzxid(), s.getPzxid(), s.getCtime(), s.getMtime(), s.getVersion(), s.getAversion(),
            (s.getCversion() + s.getNumChildren()) / 2);
        for (ACL a : zk.getACL(path, s)) out.printf(" %d:%s:%s", a.getPerms(), a.getId().getScheme(), a.getId().getId());
        out.print("\n");
        for (String child : zk.getChildren(path, false)) list(zk, (path.equals("/") ? "" : path) + "/" + child, out);
    }
}
