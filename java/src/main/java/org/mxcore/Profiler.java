package org.mxcore;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Times every step that any thread runs while it is started: those of predictors, executors, trainers and eager calls.
 * Threads may share it.
 */
public final class Profiler extends Handle {
    private Profiler(long address) {
        super(address, Native::free_profiler);
    }

    /** A profiler that is already started. */
    public static Profiler create() {
        return new Profiler(Native.profiler_create()[0]);
    }

    /** Stops recording, and keeps what has been recorded. */
    public void stop() {
        Native.profiler_stop(this);
    }

    /** Goes on recording. */
    public void start() {
        Native.profiler_start(this);
    }

    /** The steps, in the order in which they first ran. */
    public List<ProfiledStep> steps() {
        long count = Native.profiler_count(this)[0];
        List<ProfiledStep> steps = new ArrayList<>();
        for (long index = 0; index < count; index++) {
            long[] results = Native.profiler_step(this, index);
            List<String> names = Text.take(results[0]);
            steps.add(new ProfiledStep(
                    names.get(0),
                    names.get(1),
                    names.get(2),
                    names.get(3),
                    results[1],
                    Double.longBitsToDouble(results[2]),
                    Double.longBitsToDouble(results[3])));
        }
        return List.copyOf(steps);
    }

    /** Milliseconds and GFLOP/s for each step, for people to read. */
    public String table() {
        return table("step", 1);
    }

    /** The same with a line for each "step", "kernel" or "phase". {@code runs} divides the times and the calls. */
    public String table(String by, long runs) {
        return Text.take(Native.profiler_table(this, Spelling.of(Map.of("by", by, "runs", runs)))[0])
                .get(0);
    }

    /** Writes the first million calls as a Chrome trace, for Perfetto or chrome://tracing. */
    public void saveTrace(Path file) {
        Native.profiler_save_trace(this, Text.of(file));
    }
}
