import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A JVM that notices being stopped. One thread keeps taking short naps, and one that lasts too long
 * is a pause, unless the thread was only waiting for a processor. Each line of input is answered
 * with the longest pause since the line before, and their sum. The line "gc" collects first.
 */
public class Heartbeat {
  static final long NAP_NS = 100_000;
  static final long PAUSE_NS = 500_000;

  static final AtomicLong beats = new AtomicLong();
  static final AtomicLong longest = new AtomicLong();
  static final AtomicLong paused = new AtomicLong();

  /** Reused, since garbage would bring pauses of its own. */
  static final byte[] text = new byte[128];

  /** The second number in schedstat: nanoseconds spent in a run queue. */
  static long queued(RandomAccessFile schedstat) throws IOException {
    schedstat.seek(0);
    schedstat.read(text);
    int at = 0;
    long value = 0;
    while (text[at++] != ' ') {}
    while (text[at] != ' ') value = 10 * value + text[at++] - '0';
    return value;
  }

  /** A clock that stands still while this thread waits for a processor. */
  static long clock(RandomAccessFile schedstat) throws IOException {
    for (; ; ) {
      long before = queued(schedstat), now = System.nanoTime();
      if (queued(schedstat) == before) return now - before;
    }
  }

  static void beat() {
    try (RandomAccessFile schedstat = new RandomAccessFile("/proc/thread-self/schedstat", "r")) {
      for (long last = clock(schedstat); ; beats.incrementAndGet()) {
        LockSupport.parkNanos(NAP_NS);
        long gap = clock(schedstat) - last;
        last += gap;
        if (gap > PAUSE_NS) {
          longest.set(Math.max(longest.get(), gap));
          paused.addAndGet(gap);
        }
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** So that a pause that has just ended is counted. */
  static void awaitBeats() {
    for (long enough = beats.get() + 2; beats.get() < enough; ) LockSupport.parkNanos(NAP_NS);
  }

  public static void main(String[] arguments) throws IOException {
    Thread heart = new Thread(Heartbeat::beat);
    heart.setDaemon(true);
    heart.start();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      if (line.equals("gc")) System.gc();
      awaitBeats();
      long most = longest.getAndSet(0), sum = paused.getAndSet(0);
      System.out.println("longest_ns=" + most + " paused_ns=" + sum);
    }
  }
}
