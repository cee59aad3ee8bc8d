import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.atomic.AtomicLongArray;

/** A JVM that is to outlive its tracer, with the commands of survivor.c. */
public class Survivor {
    static int length(int[] array) {
        try {
            return array.length;
        } catch (NullPointerException e) {
            return 1;
        }
    }

    /** Each call of Thread.yield() goes through JVM_Yield. */
    static long compute() {
        long value = 1;
        for (int i = 0; i < 4; i++) {
            Thread.yield();
            value = (value + 0x30 + length(i % 2 == 0 ? null : new int[1])) * 5;
        }
        if (value != 38845)
            Runtime.getRuntime().halt(99);
        return value;
    }

    static void work(AtomicLongArray steps, int index) {
        try {
            for (;; steps.incrementAndGet(index)) {
                Thread helper = new Thread(Survivor::compute);
                if (index == 0)
                    helper.start();
                compute();
                helper.join();
                Thread.sleep(1);
            }
        } catch (InterruptedException e) {
            Runtime.getRuntime().halt(99);
        }
    }

    public static void main(String[] arguments) throws Exception {
        AtomicLongArray steps = new AtomicLongArray(3);
        for (int i = 0; i < steps.length(); i++) {
            int index = i;
            Thread thread = new Thread(() -> work(steps, index));
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        for (var lines = new BufferedReader(new InputStreamReader(System.in)); lines.readLine() != null;) {
            System.gc();
            for (int i = 0; i < steps.length(); i++)
                for (long goal = steps.get(i) + 2; steps.get(i) < goal;)
                    Thread.sleep(1);
            System.out.println("done");
        }
        System.out.print("checksum ");
        System.out.println(compute());
    }
}
