package org.mxcore;

import java.io.Serializable;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/** Where and how a predictor, an executor, a trainer or one operator computes. It is immutable. */
public final class RunOptions implements Serializable {
    private static final long serialVersionUID = 1;
    private static final RunOptions DEFAULTS = new RunOptions(Device.cpu(), 0, 0, new TreeMap<>());

    /** The device. */
    private final Device device;
    /** The thread count, or 0. */
    private final int threads;
    /** The seed. */
    private final long seed;
    /** The other options, as the library spells them. */
    private final TreeMap<String, String> others;

    private RunOptions(Device device, int threads, long seed, TreeMap<String, String> others) {
        this.device = Objects.requireNonNull(device, "device");
        this.threads = threads;
        this.seed = seed;
        this.others = others;
    }

    /** The CPU, the default number of threads, and the seed 0. */
    public static RunOptions defaults() {
        return DEFAULTS;
    }

    /** A copy with another device. */
    public RunOptions withDevice(Device value) {
        return new RunOptions(value, threads, seed, others);
    }

    /** A copy that uses at most so many threads. 0 stands for {@code MXCORE_THREADS}, or else all processors. */
    public RunOptions withThreads(int value) {
        return new RunOptions(device, value, seed, others);
    }

    /** A copy with another seed, of which all random numbers are a function. It is read as unsigned. */
    public RunOptions withSeed(long value) {
        return new RunOptions(device, threads, value, others);
    }

    /**
     * A copy that computes a float32 graph's convolutions, products and RNNs, and the activations between them, in
     * {@link DType#BFLOAT16} or {@link DType#FLOAT16}. Weights, statistics and losses stay float32.
     */
    public RunOptions withPrecision(DType value) {
        return withOption("precision", Objects.requireNonNull(value, "value"));
    }

    /**
     * A copy with an option by the library's name for it: "deterministic", "tf32", "cudnn_tune", "cudnn_off",
     * "workspace", "winograd", or for a predictor or a pool "max_pixels", above which it refuses an image. One that is
     * unknown or malformed is an error where the options are used.
     */
    public RunOptions withOption(String key, Object value) {
        if (Set.of("device", "threads", "seed").contains(key)) {
            throw new MxException.InvalidArgument("the option \"" + key + "\" is set by a method of its own");
        }
        TreeMap<String, String> more = new TreeMap<>(others);
        more.put(key, Spelling.word(value));
        return new RunOptions(device, threads, seed, more);
    }

    /** Where it computes. */
    public Device device() {
        return device;
    }

    /** The most threads that it uses, or 0 for the default. */
    public int threads() {
        return threads;
    }

    /** What random numbers are drawn from. */
    public long seed() {
        return seed;
    }

    /** The precision and the options that were set by name, as the library spells them. */
    public Map<String, String> others() {
        return Collections.unmodifiableMap(others);
    }

    Map<String, Object> toMap() {
        Map<String, Object> options = new LinkedHashMap<>();
        options.put("device", device);
        options.put("threads", threads);
        options.put("seed", Long.toUnsignedString(seed));
        options.putAll(others);
        return options;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof RunOptions options && toMap().equals(options.toMap());
    }

    @Override
    public int hashCode() {
        return Objects.hash(device, threads, seed, others);
    }

    @Override
    public String toString() {
        return "RunOptions" + toMap();
    }
}
