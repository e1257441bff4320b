package org.mxcore;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * Dense or row-sparse tensors by key, which devices and the ranks of an MPI job keep in step. A key is a string, or an
 * integer that stands for its digits. Many keys in one call travel together, which is faster. One thread at a time may
 * use it.
 *
 * <p>In a distributed store all ranks make the same calls in the same order, with the same keys and shapes. Pulls and
 * saves are each rank's own affair, and so are the pushes of "dist_async".
 *
 * <pre>{@code
 * try (KVStore store = KVStore.create("dist_sync")) {
 *     store.broadcast(weights, weights);
 *     store.setOptimizer(optimizer);
 *     store.pushPull(gradients, weights);
 * }
 * }</pre>
 */
public final class KVStore extends Handle {
    private KVStore(String type, Map<String, ?> options) {
        super(Native.kvstore_create(type, Spelling.of(options))[0], Native::free_kvstore);
    }

    /** A store of the type "local", "device", "nccl", "dist_sync" or "dist_async". The last three join MPI's ranks. */
    public static KVStore create(String type) {
        return new KVStore(type, Map.of());
    }

    /** The same, with the time of silence after which a rank counts as dead. */
    public static KVStore create(String type, Duration timeout) {
        return new KVStore(type, Map.of("timeout", timeout.toMillis() / 1000.0));
    }

    /** As it was given, in lower case. */
    public String type() {
        try (Call call = new Call()) {
            call.borrow(this);
            return Text.at(Native.kvstore_type(this)[0]);
        }
    }

    /** 0 in a store that is not distributed. */
    public int rank() {
        return (int) Native.kvstore_rank(this)[0];
    }

    /** The number of ranks; 1 in a store that is not distributed. */
    public int numWorkers() {
        return (int) Native.kvstore_num_workers(this)[0];
    }

    /** Stores a copy of rank 0's value under each key, which must be new. */
    public void init(Map<?, Tensor> values) {
        try (Temporary list = Lists.keyed(values)) {
            Native.kvstore_init(this, list);
        }
    }

    /** The same for keys that exist. No optimizer sees it. */
    public void assign(Map<?, Tensor> values) {
        try (Temporary list = Lists.keyed(values)) {
            Native.kvstore_assign(this, list);
        }
    }

    /** An init, and then a pull of those keys. */
    public void broadcast(Map<?, Tensor> values, Map<?, Tensor> outs) {
        broadcast(values, List.of(outs));
    }

    /** The same with a map of {@code outs} for each device. */
    public void broadcast(Map<?, Tensor> values, List<? extends Map<?, Tensor>> outs) {
        try (Temporary valueList = Lists.keyed(values);
                Temporary outList = Lists.keyed(outs)) {
            Native.kvstore_broadcast(this, valueList, outList);
        }
    }

    /**
     * Gives each key the sum of its values, which in a synchronous store covers all ranks. That is a gradient for the
     * optimizer, or if there is none replaces the stored value.
     */
    public void push(Map<?, Tensor> values) {
        pushPull(List.of(values), List.of());
    }

    /** The same with a map for each device. */
    public void push(List<? extends Map<?, Tensor>> values) {
        pushPull(values, List.of());
    }

    /** Copies the stored values into tensors of any device, dtype and storage. */
    public void pull(Map<?, Tensor> outs) {
        pull(List.of(outs));
    }

    /** The same with a map for each device. */
    public void pull(List<? extends Map<?, Tensor>> outs) {
        try (Temporary list = Lists.keyed(outs)) {
            Native.kvstore_pull(this, list);
        }
    }

    /** A push and then a pull. With no optimizer, and the values for {@code outs}, that is an all-reduce. */
    public void pushPull(Map<?, Tensor> values, Map<?, Tensor> outs) {
        pushPull(List.of(values), List.of(outs));
    }

    /** The same with a map for each device. */
    public void pushPull(List<? extends Map<?, Tensor>> values, List<? extends Map<?, Tensor>> outs) {
        try (Temporary valueList = Lists.keyed(values);
                Temporary outList = Lists.keyed(outs)) {
            Native.kvstore_pushpull(this, valueList, outList);
        }
    }

    /** Makes each of the row-sparse {@code outs} store just these rows, which may be in any order and repeated. */
    public void rowSparsePull(Map<?, Tensor> outs, Tensor rowIds) {
        try (Temporary outList = Lists.keyed(outs);
                Temporary idList = Lists.tensors(Collections.nCopies(outs.size(), rowIds))) {
            Native.kvstore_row_sparse_pull(this, outList, idList);
        }
    }

    /** Returns when every rank has called it, and so when all their earlier pushes have been applied. */
    public void barrier() {
        Native.kvstore_barrier(this);
    }

    /**
     * Pushes go through the optimizer from now on, with the keys as its names; with null they replace values again. The
     * store shares it, so it can be configured between pushes.
     */
    public void setOptimizer(Optimizer optimizer) {
        Native.kvstore_set_optimizer(this, optimizer);
    }

    /** Writes the optimizer's state for all keys. Any one rank may call it. */
    public void saveOptimizerStates(Path file) {
        Native.kvstore_save_optimizer_states(this, Text.of(file));
    }

    /** Replaces that state by a file's. All ranks call it, and only rank 0 reads the file. */
    public void loadOptimizerStates(Path file) {
        Native.kvstore_load_optimizer_states(this, Text.of(file));
    }

    /** Sets the form in which later pushes travel: "type" is "none", "bfloat16" or "2bit", which has a "threshold". */
    public void setGradientCompression(Map<String, ?> options) {
        Native.kvstore_set_gradient_compression(this, Spelling.of(options));
    }
}
