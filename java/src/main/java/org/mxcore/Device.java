package org.mxcore;

import java.io.Serializable;
import java.util.Objects;

/**
 * Where tensors are kept and computed. Whether there is such a device shows when it is first used.
 *
 * @param kind "cpu" or "gpu"
 * @param index which of that kind, from 0
 */
public record Device(String kind, int index) implements Serializable {
    /** The kind may not be null. */
    public Device {
        Objects.requireNonNull(kind, "kind");
    }

    /** The host's processors and memory. */
    public static Device cpu() {
        return new Device("cpu", 0);
    }

    /** One of NVIDIA's GPUs, counted from 0. */
    public static Device gpu(int index) {
        return new Device("gpu", index);
    }

    /** How many GPUs the library can use. If there should be some, using the first tells what is missing. */
    public static int gpuCount() {
        return (int) Native.gpu_count()[0];
    }

    /** The device with a name such as "cpu" or "gpu:1". */
    public static Device of(String name) {
        if (!name.matches("[^:]+(:[0-9]{1,9})?")) {
            throw new MxException.InvalidArgument("\"" + name + "\" is not a device's name, such as \"cpu:0\"");
        }
        String[] parts = name.split(":");
        return new Device(parts[0], parts.length == 1 ? 0 : Integer.parseInt(parts[1]));
    }

    /** Returns when all the work queued on the device is done, and reports any fault in it. */
    public void synchronize() {
        Native.device_wait(toString());
    }

    @Override
    public String toString() {
        return kind + ":" + index;
    }
}
