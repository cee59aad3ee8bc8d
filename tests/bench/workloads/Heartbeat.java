import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A JVM that notices being stopped: one thread keeps taking short naps. Each line of input is
 * answered with the longest time between two wake-ups since the line before, and the sum of those
 * that were pauses. The line "gc" collects garbage first.
 */
public class Heartbeat {
  static final long NAP_NS = 100_000;
  static final long PAUSE_NS = 1_000_000;

  static final AtomicLong beats = new AtomicLong();
  static final AtomicLong longest = new AtomicLong();
  static final AtomicLong paused = new AtomicLong();

  static void beat() {
    for (long last = System.nanoTime(); ; beats.incrementAndGet()) {
      LockSupport.parkNanos(NAP_NS);
      long gap = System.nanoTime() - last;
      last += gap;
      longest.accumulateAndGet(gap, Math::max);
      if (gap > PAUSE_NS) paused.addAndGet(gap);
    }
  }

  /** So that a pause that has just ended is counted. */
  static void awaitBeats() {
    for (long enough = beats.get() + 2; beats.get() < enough; ) LockSupport.parkNanos(NAP_NS);
  }

  public static void main(String[] arguments) throws Exception {
    Thread heart = new Thread(Heartbeat::beat);
    heart.setDaemon(true);
    heart.start();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      if (line.equals("gc")) System.gc();
      awaitBeats();
      System.out.println("longest_ns=" + longest.getAndSet(0) + " paused_ns=" + paused.getAndSet(0));
    }
  }
}
