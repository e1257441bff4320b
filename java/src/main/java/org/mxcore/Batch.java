package org.mxcore;

import java.util.Map;
import java.util.Optional;

/**
 * Named data and labels with one sample in each row. It owns the tensors that it gives out, and closes them with
 * itself. Threads may share it.
 */
public final class Batch extends Handle {
    private final Object lock = new Object();
    private Tensors data;
    private Tensors labels;

    Batch(long address, Owner owner) {
        super(address, Native::free_batch, owner);
    }

    /**
     * A batch that refers to the tensors, without a copy. Labels are paired with outputs in order, so several must be
     * in a map that has one, such as a {@code LinkedHashMap}. A {@code HashMap} or {@code Map.of} is refused.
     */
    public static Batch of(Map<String, Tensor> data, Map<String, Tensor> labels) {
        return of(data, labels, 0);
    }

    /** The same where the last {@code padding} rows only fill the batch up. */
    public static Batch of(Map<String, Tensor> data, Map<String, Tensor> labels, long padding) {
        try (Temporary dataList = Lists.tensors(data);
                Temporary labelList = Lists.labels(labels)) {
            return new Batch(Native.batch_create(dataList, labelList, padding)[0], Owner.CALLER);
        }
    }

    /** The same rows, marked as one rank's own, which a trainer under mpiexec does not split again. */
    public Batch asShard() {
        return new Batch(Native.batch_shard(this, 0, 1)[0], Owner.CALLER);
    }

    /** The inputs. */
    public Tensors data() {
        synchronized (lock) {
            checkOpen();
            if (data == null || data.isClosed()) {
                data = new Tensors(Native.batch_data(this)[0], Owner.PARENT);
            }
            return data;
        }
    }

    /** The labels, of which there may be none. */
    public Tensors labels() {
        synchronized (lock) {
            checkOpen();
            if (labels == null || labels.isClosed()) {
                labels = new Tensors(Native.batch_labels(this)[0], Owner.PARENT);
            }
            return labels;
        }
    }

    /** How many rows at the end only fill the batch up. */
    public long padding() {
        return Native.batch_padding(this)[0];
    }

    /** The id of each row's sample, if the batch has ids. */
    public Optional<long[]> ids() {
        long address = Native.batch_ids(this)[0];
        try (Tensor ids = address == 0 ? null : new Tensor(address, Owner.METHOD)) {
            return Optional.ofNullable(ids).map(Tensor::toLongArray);
        }
    }

    @Override
    public void close() {
        synchronized (lock) {
            super.close();
            if (data != null) {
                data.close();
            }
            if (labels != null) {
                labels.close();
            }
        }
    }
}
