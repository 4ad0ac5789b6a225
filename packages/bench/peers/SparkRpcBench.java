import java.io.Serializable;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.function.IntFunction;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.rpc.*;
import org.apache.spark.util.ThreadUtils;
import scala.Option;
import scala.PartialFunction;
import scala.reflect.ClassTag;
import scala.runtime.*;

/** Times Spark's RpcEnv in a second JVM. The load mirrors src/load; the protocol is in src/harness/subject.ts. */
public class SparkRpcBench {
  static final ClassTag<Object> ANY = scala.reflect.ClassTag$.MODULE$.AnyRef();
  static final byte[] MIB = new byte[1 << 20];

  static class Order implements Serializable {
    final int id;
    final String user;
    final double price;
    final String[] tags = {"red", "large"};
    final boolean paid;

    Order(int i) {
      id = i;
      user = "user-" + (i & 1023);
      price = i * 0.25;
      paid = (i & 1) == 0;
    }
  }

  static class Echo implements IsolatedThreadSafeRpcEndpoint {
    final RpcEnv env;
    long seen;

    Echo(RpcEnv env) { this.env = env; }

    public RpcEnv rpcEnv() { return env; }

    public PartialFunction<Object, BoxedUnit> receive() {
      return new AbstractPartialFunction<>() {
        public boolean isDefinedAt(Object message) { return true; }

        public BoxedUnit apply(Object message) {
          seen++;
          return BoxedUnit.UNIT;
        }
      };
    }

    public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext context) {
      return new AbstractPartialFunction<>() {
        public boolean isDefinedAt(Object message) { return true; }

        public BoxedUnit apply(Object message) {
          context.reply("count".equals(message) ? (Object) seen : message);
          return BoxedUnit.UNIT;
        }
      };
    }
  }

  static RpcEnv env(String name, boolean clientMode) {
    SparkConf conf = new SparkConf();
    var security = new SecurityManager(conf, Option.empty(), SecurityManager.$lessinit$greater$default$3());
    return RpcEnv$.MODULE$.create(name, "127.0.0.1", 0, conf, security, clientMode);
  }

  /** Exits and does not throw, as a throw in a future's callback would only be logged. */
  static void require(boolean condition, String fault) {
    if (condition) return;
    System.err.println(fault);
    System.exit(1);
  }

  static boolean isReply(Object reply, int i) {
    if (reply instanceof Order order) return order.id == i && order.tags[1].equals("large");
    return reply instanceof byte[] bytes && bytes.length == MIB.length && bytes[bytes.length - 1] == 7;
  }

  static String asks(RpcEndpointRef ref, int window, long ms, IntFunction<Object> make) throws Exception {
    Semaphore slots = new Semaphore(window);
    List<Long> times = Collections.synchronizedList(new ArrayList<>());
    int stride = (window / 16) | 1, asked = 0;
    long start = System.nanoTime();
    do {
      slots.acquire();
      int i = asked++;
      long sent = System.nanoTime();
      ref.ask(make.apply(i), ANY).onComplete(reply -> {
        require(reply.isSuccess() && isReply(reply.get(), i), "Wrong reply to an ask");
        if (i % stride == 0) times.add(System.nanoTime() - sent);
        slots.release();
        return null;
      }, ThreadUtils.sameThread());
    } while (System.nanoTime() - start < ms * 1_000_000);
    slots.acquire(window);
    double rate = asked * 1e9 / (System.nanoTime() - start);
    Collections.sort(times);
    double p50 = times.get(times.size() / 2) / 1e3, p99 = times.get((int) (times.size() * 0.99)) / 1e3;
    return "{\"rate\":" + rate + ",\"p50\":" + p50 + ",\"p99\":" + p99 + "}";
  }

  static String sends(RpcEndpointRef ref, long ms) {
    long before = (Long) ref.askSync("count", ANY), start = System.nanoTime();
    int sent = 0;
    do {
      for (int i = 0; i < 10_000; i++) ref.send(new Order(sent++));
      require((Long) ref.askSync("count", ANY) - before == sent, "Messages were lost or overtaken");
    } while (System.nanoTime() - start < ms * 1_000_000);
    return "{\"rate\":" + sent * 1e9 / (System.nanoTime() - start) + "}";
  }

  static void serve() throws Exception {
    RpcEnv env = env("server", false);
    env.setupEndpoint("echo", new Echo(env));
    System.out.println(env.address().port());
    // The input ends when the client does.
    System.in.read();
  }

  static void drive() throws Exception {
    Process server = new ProcessBuilder("java", "-cp", System.getProperty("java.class.path"), "SparkRpcBench", "serve")
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
    int port = Integer.parseInt(new Scanner(server.getInputStream()).nextLine());
    RpcEndpointRef ref = env("client", true).setupEndpointRef(new RpcAddress("127.0.0.1", port), "echo");
    Arrays.fill(MIB, (byte) 7);
    for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
      String probe = input.next();
      long ms = input.nextLong();
      System.out.println(switch (probe) {
        case "ask1" -> asks(ref, 1, ms, Order::new);
        case "ask256" -> asks(ref, 256, ms, Order::new);
        case "send" -> sends(ref, ms);
        case "mib" -> asks(ref, 4, ms, i -> MIB);
        default -> "null";
      });
    }
    server.destroy();
    server.waitFor();
  }

  public static void main(String[] args) throws Exception {
    Configurator.setRootLevel(Level.OFF);
    if (args.length > 0) serve();
    else drive();
    System.exit(0);
  }
}
