import java.math.BigInteger;
import java.util.*;
import java.util.concurrent.*;

/** Threads that contend, allocate, throw and meet null pointers. It prints a checksum. */
public class Load {
    static final Object lock = new Object();
    static long shared;

    static long work(int seed, int rounds) {
        Random random = new Random(seed);
        TreeMap<Integer, String> map = new TreeMap<>();
        long sum = 0;
        for (int i = 0; i < rounds; i++) {
            map.put(random.nextInt(5000), BigInteger.valueOf(i).pow(5).toString());
            try {
                sum += map.get(random.nextInt(5200)).hashCode();
            } catch (NullPointerException missing) {
                sum++;
            }
            synchronized (lock) {
                shared += i;
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        ExecutorService pool = Executors.newFixedThreadPool(8);
        List<Future<Long>> results = new ArrayList<>();
        for (int i = 0; i < 16; i++) {
            int seed = i;
            results.add(pool.submit(() -> work(seed, rounds)));
        }
        long sum = 0;
        for (Future<Long> result : results)
            sum = sum * 31 + result.get();
        pool.shutdown();
        System.out.println(sum + " " + shared);
    }
}
