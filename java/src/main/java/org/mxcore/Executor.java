package org.mxcore;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/**
 * A graph bound to mutable tensors, run forwards and backwards. A write to a bound tensor reaches the next run. One
 * thread at a time may use it.
 */
public final class Executor extends Handle {
    private Executor(long address) {
        super(address, Native::free_executor);
    }

    /** What the backward pass does with a variable's gradient. */
    public enum Request {
        /** Overwrites it. */
        WRITE,
        /** Adds to it. */
        ADD
    }

    /** Starts to bind a graph. The variables that are given no tensor are inferred, and start as zeros. */
    public static Builder builder(Symbol symbol) {
        return new Builder(symbol);
    }

    /** The bound tensors themselves, of every variable. Closing the list does not unbind them. */
    public Tensors values() {
        return new Tensors(Native.executor_values(this)[0]);
    }

    /** The tensors of the requested gradients, by variable name. */
    public Tensors gradients() {
        return new Tensors(Native.executor_gradients(this)[0]);
    }

    /** The tensors that each forward pass overwrites. */
    public Tensors outputs() {
        return new Tensors(Native.executor_outputs(this)[0]);
    }

    /** Gives inputs new shapes. Each tensor whose shape changes is replaced by zeros, so fetch the lists again. */
    public void reshape(Map<String, Shape> inputs) {
        try (Temporary types = Lists.types(Map.of(), inputs)) {
            Native.executor_reshape(this, types);
        }
    }

    /** Copies tensors into the variables of their names. To a GPU, they travel while it works on earlier passes. */
    public void feed(Map<String, Tensor> inputs) {
        try (Temporary list = Lists.tensors(inputs)) {
            Native.executor_feed(this, list);
        }
    }

    /** Computes the outputs; for {@code training}, with batch statistics and dropout. */
    public void forward(boolean training) {
        Native.executor_forward(this, training ? 1 : 0);
    }

    /**
     * Computes the gradients of the last forward pass, summed over the batch.
     *
     * @param outputGradients one for each output, or none if every output is a loss
     */
    public void backward(Tensor... outputGradients) {
        try (Temporary list = outputGradients.length == 0 ? null : Lists.tensors(Arrays.asList(outputGradients))) {
            Native.executor_backward(this, list);
        }
    }

    /** The steps of a forward pass, and for {@code training} of the backward pass too, for people to read. */
    public String explain(boolean training) {
        return Text.take(Native.executor_explain(this, training ? 1 : 0)[0]).get(0);
    }

    /** What is known of an executor's variables. What it is given must stay open until {@link #build}. */
    public static final class Builder {
        private final Symbol symbol;
        private final Map<String, Tensor> values = new LinkedHashMap<>();
        private final Map<String, TensorType> types = new LinkedHashMap<>();
        private final Map<String, Shape> shapes = new LinkedHashMap<>();
        private final Map<String, String> requests = new LinkedHashMap<>();
        private RunOptions options = RunOptions.defaults();

        private Builder(Symbol symbol) {
            this.symbol = Objects.requireNonNull(symbol, "symbol");
        }

        /** Binds a variable to a tensor, without a copy. */
        public Builder value(String name, Tensor tensor) {
            values.put(name, tensor);
            return this;
        }

        /** The same for several. */
        public Builder values(Map<String, Tensor> tensors) {
            values.putAll(tensors);
            return this;
        }

        /** Gives a variable's shape. */
        public Builder shape(String name, Shape shape) {
            shapes.put(name, shape);
            return this;
        }

        /** Gives a variable's dtype and shape. */
        public Builder type(String name, TensorType type) {
            types.put(name, type);
            return this;
        }

        /** Asks for a variable's gradient. */
        public Builder gradient(String name, Request request) {
            requests.put(name, request.name().toLowerCase(Locale.ROOT));
            return this;
        }

        /** Asks for the gradients of these variables to be written. */
        public Builder gradients(List<String> names) {
            names.forEach(name -> gradient(name, Request.WRITE));
            return this;
        }

        /** Sets the device, the threads, the seed and the precision. */
        public Builder options(RunOptions value) {
            options = Objects.requireNonNull(value, "value");
            return this;
        }

        /** Binds the graph. */
        public Executor build() {
            try (Temporary valueList = Lists.tensors(values);
                    Temporary typeList = Lists.types(types, shapes)) {
                return new Executor(
                        Native.executor_create(
                                symbol, valueList, typeList, Spelling.of(requests), null, Spelling.of(options.toMap()))[
                                0]);
            }
        }
    }
}
