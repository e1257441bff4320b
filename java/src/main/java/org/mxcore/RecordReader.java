package org.mxcore;

import java.nio.file.Path;
import java.util.Iterator;
import java.util.NoSuchElementException;

/** The records of a .rec file, in order. Each loop starts at the first, and threads may share the reader. */
public final class RecordReader extends Handle implements Iterable<byte[]> {
    private RecordReader(long address) {
        super(address, Native::free_record_reader);
    }

    /** Opens a .rec file. */
    public static RecordReader open(Path file) {
        return new RecordReader(Native.record_reader_open(Text.of(file))[0]);
    }

    /** The records by the keys of an .idx file. */
    public RecordIndex index(Path indexFile) {
        return new RecordIndex(Native.record_index_open(this, Text.of(indexFile))[0]);
    }

    /** Scans the file. The keys are the ids if all are image records with different ones, else "0", "1" and so on. */
    public RecordIndex index() {
        return new RecordIndex(Native.record_index_open(this, null)[0]);
    }

    @Override
    public Iterator<byte[]> iterator() {
        checkOpen();
        return new Iterator<>() {
            private long offset;
            private byte[] ahead;

            @Override
            public boolean hasNext() {
                if (ahead == null) {
                    long[] results = Native.record_reader_read(RecordReader.this, offset);
                    if (results[0] != 0) {
                        ahead = Native.take_bytes(results[0]);
                        offset = results[1];
                    }
                }
                return ahead != null;
            }

            @Override
            public byte[] next() {
                if (!hasNext()) {
                    throw new NoSuchElementException("the file has no more records");
                }
                byte[] record = ahead;
                ahead = null;
                return record;
            }
        };
    }
}
