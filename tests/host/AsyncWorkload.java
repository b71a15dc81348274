// SPDX-License-Identifier: GPL-2.0-or-later
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Has the JDK write events with the names and fields of async-profiler's, and some of its own. */
public class AsyncWorkload {
    @Name("profiler.WallClockSample")
    static class Wall extends Event {
        Thread sampledThread = Thread.currentThread();
        String state;
        int samples;
    }

    @Name("profiler.Malloc")
    static class Malloc extends Event {
        long size = 4096;
    }

    @Name("shop.Order")
    static class Order extends Event {}

    @Name("shop.Stock")
    static class Stock extends Event {}

    static volatile Object sink;

    static void sample(String state, int samples) {
        Wall wall = new Wall();
        wall.state = state;
        wall.samples = samples;
        wall.commit();
    }

    static void allocate(int size) {
        for (int i = 0; i < 20; i++) sink = new byte[size];
    }

    static void allocate(long size) {
        for (int i = 0; i < 20; i++) sink = new long[(int) size];
    }

    public static void main(String[] arguments) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ObjectAllocationInNewTLAB");
            recording.enable("jdk.ObjectAllocationOutsideTLAB");
            recording.start();
            sample("STATE_SLEEPING", 7);
            sample("STATE_RUNNABLE", 1);
            new Malloc().commit();
            new Order().commit();
            new Stock().commit();
            allocate(4 << 20);
            allocate(1L << 20);
            recording.stop();
            recording.dump(java.nio.file.Path.of(arguments[0]));
        }
    }
}
