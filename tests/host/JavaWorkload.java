// SPDX-License-Identifier: GPL-2.0-or-later
import java.util.ArrayList;
import java.util.List;

/** Computes, allocates, leaks and sleeps for a given CPU time in ms, so that a JDK can record it. */
public class JavaWorkload {
    static final List<byte[]> kept = new ArrayList<>();
    static volatile long sink;

    static long mix(long value, int rounds) {
        for (int i = 0; i < rounds; i++)
            value = value * 6364136223846793005L + (value >>> 7);
        return value;
    }

    static void heavy() {
        sink = mix(sink + 1, 600_000);
    }

    static void größe() {
        sink = mix(sink + 1, 200_000);
    }

    public static void main(String[] arguments) throws Exception {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1_000_000;

        Thread.currentThread().setName("main-\uD83D\uDD25");
        while (threads.getCurrentThreadCpuTime() < end) {
            heavy();
            größe();
            kept.add(new byte[32 * 1024]);
        }
        Thread.sleep(50);
    }
}
