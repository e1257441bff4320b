package org.mxcore;

import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Gives batches, epoch after epoch, to one thread at a time. {@link Iterators} makes one.
 *
 * <p>A for-each loop covers the rest of the current epoch, and at its end starts the next. The loop only borrows each
 * batch, which is closed when the next is taken, when the loop ends, or with this object. To keep batches, take them
 * from {@link #nextBatch}.
 */
public final class DataIterator extends Handle implements Iterable<Batch> {
    /** The batch that a loop is using, and the one that {@code hasNext} has read ahead. */
    private final AtomicReference<Batch> lent = new AtomicReference<>();

    private final AtomicReference<Batch> ahead = new AtomicReference<>();
    /** Where it was before it read ahead, which is where its user takes it to be. */
    private volatile Position beforeAhead;

    private DataIterator(long address) {
        super(address, Native::free_iterator);
    }

    /**
     * A place in the stream of samples.
     *
     * @param epoch from 0
     * @param sample how many of that epoch's samples have been given out
     */
    public record Position(long epoch, long sample) {}

    /** An iterator over files by its name, such as "ImageRecordIter", with values as for {@link Options#option}. */
    public static DataIterator create(String name, Map<String, ?> options) {
        return new DataIterator(Native.iterator_create(name, Spelling.of(options))[0]);
    }

    /**
     * An "NDArrayIter" over the rows of named CPU tensors, which it refers to without a copy. Several labels must
     * be in a map that has an order, as for {@link Batch#of(Map, Map)}.
     */
    public static DataIterator of(Map<String, Tensor> data, Map<String, Tensor> labels, Map<String, ?> options) {
        try (Temporary dataList = Lists.tensors(data);
                Temporary labelList = Lists.labels(labels)) {
            return new DataIterator(Native.iterator_from_tensors(dataList, labelList, Spelling.of(options))[0]);
        }
    }

    /** The names and types of a batch's data. */
    public Map<String, TensorType> dataTypes() {
        long[] lists = Native.iterator_types(this);
        Native.free_types(lists[1]);
        return Lists.takeTypes(lists[0]);
    }

    /** The names and types of a batch's labels. */
    public Map<String, TensorType> labelTypes() {
        long[] lists = Native.iterator_types(this);
        Native.free_types(lists[0]);
        return Lists.takeTypes(lists[1]);
    }

    /** How many batches the current epoch has. */
    public long batchCount() {
        return Native.iterator_length(this)[0];
    }

    /** How many samples there are, in all shards together. */
    public long sampleCount() {
        return Native.iterator_sample_count(this)[0];
    }

    /** How many bad records "skip_bad_records" has left out so far. */
    public long skipped() {
        return Native.iterator_skipped(this)[0];
    }

    /** The names of the classes, or an empty list. */
    public List<String> classNames() {
        return Text.take(Native.iterator_class_names(this)[0]);
    }

    /** Its preprocessing with all chance taken out, as {@link Model#withPreprocessing} takes it. */
    public Map<String, String> preprocessing() {
        return Text.takePairs(Native.iterator_preprocessing(this)[0]);
    }

    /** The graph with that preprocessing and the class names, so that any model or checkpoint of it has them. */
    public Symbol annotate(Symbol symbol) {
        return new Symbol(Native.iterator_annotate(this, symbol)[0]);
    }

    /** The next batch, for the caller to close. At the end of the epoch there is none until {@link #reset}. */
    public Optional<Batch> nextBatch() {
        Batch waiting = ahead.getAndSet(null);
        Batch batch = waiting != null ? waiting : read();
        if (batch != null) {
            batch.moveTo(Scope.current());
        }
        return Optional.ofNullable(batch);
    }

    /** Starts the next epoch. If nothing of the current one has been read, that is the one that starts. */
    public void reset() {
        putBack();
        Native.iterator_reset(this);
    }

    /** Where it is. */
    public Position position() {
        long[] position = Native.iterator_position(this);
        return ahead.get() != null ? beforeAhead : new Position(position[0], position[1]);
    }

    /** Goes to a position, without reading what lies before it. */
    public void seek(Position position) {
        Native.iterator_seek(this, position.epoch(), position.sample());
        moved();
    }

    /** Undoes any reading ahead, before the native library acts on the position. */
    void putBack() {
        if (ahead.get() != null) {
            seek(beforeAhead);
        }
    }

    void moved() {
        discard(ahead, null);
    }

    @Override
    public Iterator<Batch> iterator() {
        checkOpen();
        return new Epoch();
    }

    @Override
    public void close() {
        super.close();
        discard(lent, null);
        discard(ahead, null);
    }

    private Batch read() {
        long address = Native.iterator_next(this)[0];
        return address == 0 ? null : new Batch(address, Owner.PARENT);
    }

    private static void discard(AtomicReference<Batch> place, Batch replacement) {
        Batch batch = place.getAndSet(replacement);
        if (batch != null) {
            batch.close();
        }
    }

    private final class Epoch implements Iterator<Batch> {
        private boolean finished;

        @Override
        public boolean hasNext() {
            if (!finished && ahead.get() == null) {
                beforeAhead = position();
                Batch batch = read();
                discard(ahead, batch);
                if (batch == null) {
                    finished = true;
                    discard(lent, null);
                    reset();
                }
            }
            return !finished;
        }

        @Override
        public Batch next() {
            Batch batch = hasNext() ? ahead.getAndSet(null) : null;
            if (batch == null) {
                throw new NoSuchElementException("the epoch has no more batches");
            }
            batch.explainClosing("a loop only borrows each batch, and nextBatch() gives one to keep");
            discard(lent, batch);
            return batch;
        }
    }
}
