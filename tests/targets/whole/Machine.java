import java.nio.file.Files;
import java.nio.file.Path;

/** What the JVM needs its SIGSEGV handler for, and then the state of its signals. */
public class Machine {
    static int length(int[] array) {
        try {
            return array.length;
        } catch (NullPointerException e) {
            return 1;
        }
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        Thread thread = new Thread(() -> System.out.println("thread"));
        thread.start();
        thread.join();
        System.out.println(new ProcessBuilder("true").start().waitFor());
        for (int i = 0; i < 200000; i++)
            sum += length(i % 50000 == 49999 ? null : new int[2]);
        try {
            descend(0);
        } catch (StackOverflowError e) {
            System.out.println("overflow");
        }
        System.gc();
        System.out.println("sum " + sum);
        for (String line : Files.readAllLines(Path.of("/proc/thread-self/status")))
            if (line.matches("Sig[BIC].*"))
                System.out.println(line);
        System.exit(3);
    }
}
