package org.mxcore;

import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.function.Predicate;

/**
 * A graph that ends in losses, with its weights and its optimizer. One thread at a time may use it. The weights after
 * any step are a function of the seed, the options and the batches, whether or not the run was resumed on the way.
 *
 * <pre>{@code
 * try (Trainer trainer = Trainer.builder(network, optimizer).inputs(data).build()) {
 *     long finished = trainer.resume(prefix, data).orElse(0);
 *     for (long epoch = finished + 1; epoch <= 10; epoch++) {
 *         trainer.trainEpoch(data, accuracy);
 *         trainer.save(prefix, epoch, data);
 *     }
 * }
 * }</pre>
 *
 * <p>Under mpiexec every rank makes the same calls with the same data, and takes its own rows of each batch. Metrics
 * cover all ranks, and rank 0 alone reads and writes checkpoints.
 */
public final class Trainer extends Handle {
    private static final double SECONDS_PER_MINUTE = 60;

    /** Where iterators may put their batches. */
    private final Device destination;

    private CheckpointPlan plan;
    private boolean stopped;

    private Trainer(long address, Device destination) {
        super(address, Native::free_trainer);
        this.destination = destination;
    }

    /** Starts to make a trainer. It shares the optimizer, which can be configured between steps. */
    public static Builder builder(Symbol symbol, Optimizer optimizer) {
        return new Builder(symbol, optimizer);
    }

    /** Trains on one batch, of any size, and adds it to the metrics. */
    public void step(Batch batch, Metric... metrics) {
        Native.trainer_step(this, batch, metrics);
    }

    /**
     * Resets the metrics, trains on the rest of the current epoch, and leaves the data at the start of the next. It
     * calls {@link #saveIfDue} after each step, and returns early if that says to stop.
     */
    public void trainEpoch(DataIterator data, Metric... metrics) {
        stopped = false;
        pass(data, metrics, batch -> {
            step(batch, metrics);
            return !saveIfDue(data);
        });
    }

    /** Runs a batch as in inference, and adds it to the metrics. It has no effect on training. */
    public void evaluate(Batch batch, Metric... metrics) {
        Native.trainer_evaluate(this, batch, metrics);
    }

    /** Resets the metrics, and adds one whole epoch to them in the same way. */
    public void evaluate(DataIterator data, Metric... metrics) {
        data.reset();
        pass(data, metrics, batch -> {
            evaluate(batch, metrics);
            return true;
        });
    }

    private void pass(DataIterator data, Metric[] metrics, Predicate<Batch> goesOnAfter) {
        List.of(metrics).forEach(Metric::reset);
        Native.iterator_shard(data, rank(), numWorkers());
        try {
            Native.iterator_deliver_to(data, destination.toString());
            for (Batch batch : data) {
                if (!goesOnAfter.test(batch)) {
                    break;
                }
            }
        } finally {
            Native.iterator_deliver_to(data, Device.cpu().toString());
            Native.iterator_shard(data, 0, 1);
        }
        if (numWorkers() > 1) {
            Native.metric_combine(metrics);
        }
    }

    /** This process's number among those that train together, from 0. */
    public int rank() {
        return (int) Native.trainer_ranks(this)[0];
    }

    /** How many processes train together. */
    public int numWorkers() {
        return (int) Native.trainer_ranks(this)[1];
    }

    /** Sets what {@link #saveIfDue} does. The plan's {@code keep} holds for every save. */
    public void planCheckpoints(CheckpointPlan value) {
        double seconds = value.interval().getSeconds() + value.interval().getNano() / 1e9;
        Map<String, Object> options = Map.of(
                "every_steps", value.everySteps(), "every_minutes", seconds / SECONDS_PER_MINUTE, "keep", value.keep());
        Native.trainer_plan_checkpoints(this, Spelling.of(options));
        plan = value;
    }

    /** Asks all ranks to save and stop at one step. Any thread may call it at any time, such as a shutdown hook. */
    public void requestStop() {
        Native.trainer_request_stop(this);
    }

    /**
     * Saves under the number of the step, if there is a plan and either it or a request to stop calls for that.
     *
     * @param data the training data, whose position is saved too; or null
     * @return whether to stop now, which is the same on every rank
     */
    public boolean saveIfDue(DataIterator data) {
        long[] due = Native.trainer_due(this);
        if (due[0] != 0 && plan != null) {
            save(plan.prefix(), steps(), data);
        }
        stopped = due[1] != 0;
        return stopped;
    }

    /** Whether the last {@link #trainEpoch} ended because some rank had called {@link #requestStop}. */
    public boolean stopped() {
        return stopped;
    }

    /** Copies of the outputs of this rank's rows in the last step or evaluation. */
    public Tensors outputs() {
        return new Tensors(Native.trainer_outputs(this)[0]);
    }

    /** How many steps have been taken, those before a resume included. */
    public long steps() {
        return Native.trainer_steps(this)[0];
    }

    /** The present factor on the loss, which is 1 unless the precision is float16. */
    public double lossScale() {
        return Double.longBitsToDouble(Native.trainer_loss_scale(this)[0]);
    }

    /** A snapshot of the present weights. */
    public Model model() {
        return new Model(Native.trainer_model(this)[0]);
    }

    /**
     * Writes the checkpoint PREFIX-NNNN, at any point of an epoch. A save that fails or is killed leaves every whole
     * checkpoint whole.
     *
     * @param data the training data, whose position is saved too; or null
     */
    public void save(Path prefix, long number, DataIterator data) {
        if (data != null) {
            data.putBack();
        }
        Native.trainer_save(this, Text.of(prefix), number, data);
    }

    /**
     * Restores the last whole checkpoint, and gives its number; nothing if there is none yet.
     *
     * @param data the training data, which is put where it was; or null
     */
    public OptionalLong resume(Path prefix, DataIterator data) {
        long number = restore(prefix, Lists.UNKNOWN, data);
        return number == Lists.UNKNOWN ? OptionalLong.empty() : OptionalLong.of(number);
    }

    /** Restores the checkpoint with a number. */
    public void resume(Path prefix, long number, DataIterator data) {
        if (number < 0) {
            throw new MxException.InvalidArgument("the checkpoint's number is " + number + ", expected at least 0");
        }
        restore(prefix, number, data);
    }

    private long restore(Path prefix, long number, DataIterator data) {
        long restored = Native.trainer_resume(this, Text.of(prefix), number, data)[0];
        if (data != null && restored != Lists.UNKNOWN) {
            data.moved();
        }
        return restored;
    }

    /** A trainer's inputs, first weights and options. What it is given must stay open until {@link #build}. */
    public static final class Builder {
        private final Symbol symbol;
        private final Optimizer optimizer;
        private Map<String, TensorType> dataTypes;
        private Map<String, TensorType> labelTypes;
        private DataIterator training;
        private DataIterator validation;
        private Map<String, Tensor> weights;
        private Initializer initializer;
        private List<String> fixed = List.of();
        private List<Device> devices = List.of();
        private final Map<String, Object> others = new LinkedHashMap<>();
        private RunOptions options = RunOptions.defaults();

        private Builder(Symbol symbol, Optimizer optimizer) {
            this.symbol = Objects.requireNonNull(symbol, "symbol");
            this.optimizer = Objects.requireNonNull(optimizer, "optimizer");
        }

        /**
         * Takes the inputs from an iterator; every other argument of the graph is a parameter. Models and checkpoints
         * also get its preprocessing and class names, unless {@link #preprocessingOf} names another.
         */
        public Builder inputs(DataIterator data) {
            inputs(data.dataTypes(), data.labelTypes());
            training = data;
            return this;
        }

        /** Gives the inputs by their types, for batches that the caller makes. */
        public Builder inputs(Map<String, TensorType> data, Map<String, TensorType> labels) {
            dataTypes = new LinkedHashMap<>(data);
            labelTypes = new LinkedHashMap<>(labels);
            return this;
        }

        /** Makes models and checkpoints preprocess images as this iterator does, such as the validation data. */
        public Builder preprocessingOf(DataIterator data) {
            validation = Objects.requireNonNull(data, "data");
            return this;
        }

        /** Gives first values, which are copied. Names that the graph lacks are passed over. */
        public Builder weights(Map<String, Tensor> values) {
            weights = new LinkedHashMap<>(values);
            return this;
        }

        /** Fills the parameters that {@link #weights} lacks. It is Xavier if neither is given. */
        public Builder initializer(Initializer value) {
            initializer = Objects.requireNonNull(value, "value");
            return this;
        }

        /** Names the parameters that are not trained. */
        public Builder fixed(List<String> names) {
            fixed = List.copyOf(names);
            return this;
        }

        /** Sets the device, the threads, the seed and the precision. */
        public Builder options(RunOptions value) {
            options = Objects.requireNonNull(value, "value");
            return this;
        }

        /** Splits each batch, and the threads, over these devices, in place of the one in {@link #options}. */
        public Builder devices(List<Device> all) {
            devices = List.copyOf(all);
            return option("devices", devices);
        }

        /** Makes each device run its rows in so many pieces, one after another, which takes less memory. */
        public Builder accumulate(int pieces) {
            return option("accumulate", pieces);
        }

        /** Sets an option by the library's name for it, such as "kvstore", "compression" or "timeout". */
        public Builder option(String key, Object value) {
            others.put(Objects.requireNonNull(key, "key"), Spelling.word(value));
            return this;
        }

        /** Makes the trainer. Under mpiexec, it waits for the other ranks. */
        public Trainer build() {
            if (dataTypes == null) {
                throw new MxException.InvalidArgument("the trainer has no inputs; call inputs() before build()");
            }
            Map<String, Object> settings = options.toMap();
            settings.put("fixed", fixed);
            settings.putAll(others);
            Trainer trainer = create(Spelling.of(settings));
            try {
                Native.trainer_annotate(trainer, training, validation);
                return trainer;
            } catch (RuntimeException fault) {
                trainer.close();
                throw fault;
            }
        }

        private Trainer create(List<String> settings) {
            boolean xavier = weights == null && initializer == null;
            try (Temporary data = Lists.types(dataTypes);
                    Temporary labels = Lists.types(labelTypes);
                    Temporary given = weights == null ? null : Lists.tensors(weights);
                    Initializer standard = xavier ? Initializers.xavier().build() : null) {
                Initializer rule = xavier ? standard : initializer;
                long address = Native.trainer_create(symbol, data, labels, given, rule, optimizer, settings)[0];
                return new Trainer(address, onlyDevice());
            }
        }

        /** With several, batches come in host memory, from where each device fetches its own rows. */
        private Device onlyDevice() {
            if (devices.isEmpty()) {
                return options.device();
            }
            return devices.size() == 1 ? devices.get(0) : Device.cpu();
        }
    }
}
