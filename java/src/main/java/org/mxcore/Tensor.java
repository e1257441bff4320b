package org.mxcore;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.Arrays;
import java.util.function.Consumer;

/**
 * Row-major elements on a device. Its dtype, shape and device never change. Views refer to the same elements, which
 * live until the last is closed. Threads may share a tensor, but must not read elements that another is writing.
 *
 * <p>Values are converted as they are set or read, so {@link #toFloatArray} works for every dtype. A buffer stands for
 * its remaining contents, in native byte order, and its position never moves.
 *
 * <p>A sparse tensor, whose {@link #storage} is not dense, is set, read and copied like the dense one that it stands
 * for, but has no view of a part of it or with another shape.
 */
public final class Tensor extends Handle {
    private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 8;

    /** Fetched on first use. A race only fetches it twice. */
    private TensorType type;

    Tensor(long address, Owner owner) {
        super(address, Native::free_tensor, owner);
    }

    Tensor(long address) {
        this(address, Owner.CALLER);
    }

    /** Float32 zeros on the CPU. */
    public static Tensor zeros(Shape shape) {
        return zeros(DType.FLOAT32, shape);
    }

    /** Zeros on the CPU. */
    public static Tensor zeros(DType dtype, Shape shape) {
        return new Tensor(Native.tensor_create(dtype.code(), shape, null)[0]);
    }

    /** Zeros on a device. */
    public static Tensor zeros(DType dtype, Shape shape, Device device) {
        return new Tensor(Native.tensor_create(dtype.code(), shape, device.toString())[0]);
    }

    /** Zeros of any storage. A sparse tensor of them stores nothing. */
    public static Tensor zeros(Storage storage, DType dtype, Shape shape, Device device) {
        return new Tensor(Native.sparse_zeros(storage.toString(), dtype.code(), shape, device.toString())[0]);
    }

    /** Zeros, but for a copy of each row of {@code values} at its id in {@code indices}. */
    public static Tensor rowSparse(Tensor values, Tensor indices, Shape shape) {
        return new Tensor(Native.sparse_create(Storage.ROW_SPARSE.toString(), shape, values, indices, null)[0]);
    }

    /** A matrix whose row r has copies of the values from indptr[r] up to indptr[r + 1], in the columns of indices. */
    public static Tensor csr(Tensor values, Tensor indices, Tensor indptr, Shape shape) {
        return new Tensor(Native.sparse_create(Storage.CSR.toString(), shape, values, indices, indptr)[0]);
    }

    /** A float32 copy of the values. */
    public static Tensor of(float[] values, Shape shape) {
        return zeros(DType.FLOAT32, shape).filled(tensor -> tensor.set(values));
    }

    /** A float64 copy of the values. */
    public static Tensor of(double[] values, Shape shape) {
        return zeros(DType.FLOAT64, shape).filled(tensor -> tensor.set(values));
    }

    /** An int32 copy of the values. */
    public static Tensor of(int[] values, Shape shape) {
        return zeros(DType.INT32, shape).filled(tensor -> tensor.set(values));
    }

    /** An int64 copy of the values. */
    public static Tensor of(long[] values, Shape shape) {
        return zeros(DType.INT64, shape).filled(tensor -> tensor.set(values));
    }

    /** A uint8 copy of the values, so that -1 stands for 255. */
    public static Tensor of(byte[] values, Shape shape) {
        return copyOf(ByteBuffer.wrap(values), DType.UINT8, shape);
    }

    /** A copy of the elements in any buffer. */
    public static Tensor copyOf(ByteBuffer elements, DType dtype, Shape shape) {
        ByteBuffer view = steady(elements);
        Buffers.check(view, dtype, shape);
        return zeros(dtype, shape).filled(tensor -> tensor.write(Buffers.whole(view), dtype, shape.size()));
    }

    /**
     * A tensor over a writable direct buffer, without a copy: a write to either shows in the other. The buffer is kept
     * from the garbage collector for as long as native code refers to it, even after this tensor is closed. One whose
     * memory is freed by hand, as a pool's or an arena's is, must be left alone for that long.
     */
    public static Tensor wrap(ByteBuffer elements, DType dtype, Shape shape) {
        ByteBuffer view = steady(elements);
        Buffers.check(view, dtype, shape);
        return lend(view, dtype, shape);
    }

    /** The same as {@link #wrap(ByteBuffer, DType, Shape)} for float32. */
    public static Tensor wrap(FloatBuffer elements, Shape shape) {
        FloatBuffer view = elements.slice();
        Buffers.checkOrder(view.order());
        Buffers.checkSize((long) view.remaining() * Float.BYTES, DType.FLOAT32, shape);
        return lend(view, DType.FLOAT32, shape);
    }

    /** A view whose bounds no other thread can move between their check and their use. */
    private static ByteBuffer steady(ByteBuffer buffer) {
        return buffer.slice().order(buffer.order());
    }

    private static Tensor lend(Buffer buffer, DType dtype, Shape shape) {
        if (!buffer.isDirect() || buffer.isReadOnly()) {
            throw new MxException.InvalidArgument(
                    "only a writable direct buffer can be wrapped; Tensor.copyOf takes any other");
        }
        return new Tensor(Native.wrap_buffer(buffer, dtype.code(), shape));
    }

    /** Its dtype and shape. */
    public TensorType type() {
        checkOpen();
        TensorType known = type;
        if (known == null) {
            long[] parts = Native.tensor_type(this);
            known = new TensorType(DType.of(parts[0]), new Shape(Arrays.copyOfRange(parts, 1, parts.length)));
            type = known;
        }
        return known;
    }

    /** The type of its elements. */
    public DType dtype() {
        return type().dtype();
    }

    /** Its extents. */
    public Shape shape() {
        return type().shape();
    }

    /** Where its elements are. */
    public Device device() {
        try (Call call = new Call()) {
            call.borrow(this);
            return Device.of(Text.at(Native.tensor_device(this)[0]));
        }
    }

    /** Which of its elements it stores. */
    public Storage storage() {
        return Storage.of(Text.at(Native.tensor_storage(this)[0]));
    }

    /** A copy of what a sparse tensor stores. */
    public Tensor values() {
        return new Tensor(Native.sparse_part(this, "values")[0]);
    }

    /** A copy of a row-sparse tensor's row ids, or a CSR tensor's columns, as int64. */
    public Tensor indices() {
        return new Tensor(Native.sparse_part(this, "indices")[0]);
    }

    /** A copy of where each row of a CSR tensor begins among its values, and where the last ends, as int64. */
    public Tensor indptr() {
        return new Tensor(Native.sparse_part(this, "indptr")[0]);
    }

    /** Sets all the elements. */
    public void set(float[] values) {
        write(values, DType.FLOAT32, values.length);
    }

    /** Sets all the elements. */
    public void set(double[] values) {
        write(values, DType.FLOAT64, values.length);
    }

    /** Sets all the elements. */
    public void set(int[] values) {
        write(values, DType.INT32, values.length);
    }

    /** Sets all the elements. */
    public void set(long[] values) {
        write(values, DType.INT64, values.length);
    }

    /** Sets all the elements from a tensor of the same shape, on any device. */
    public void set(Tensor source) {
        Native.tensor_copy(this, source);
    }

    /** A copy of the elements. */
    public float[] toFloatArray() {
        return read(new float[length(1)], DType.FLOAT32);
    }

    /** A copy of the elements. */
    public double[] toDoubleArray() {
        return read(new double[length(1)], DType.FLOAT64);
    }

    /** A copy of the elements. */
    public int[] toIntArray() {
        return read(new int[length(1)], DType.INT32);
    }

    /** A copy of the elements. */
    public long[] toLongArray() {
        return read(new long[length(1)], DType.INT64);
    }

    /** A copy of the elements as they are stored, in native byte order. */
    public byte[] toByteArray() {
        return read(new byte[length(dtype().bytes())], dtype());
    }

    /** Copies the elements as they are stored to a buffer that has exactly that much room left. */
    public void copyTo(ByteBuffer target) {
        ByteBuffer view = steady(target);
        Buffers.check(view, dtype(), shape());
        if (view.isReadOnly()) {
            throw new ReadOnlyBufferException();
        } else if (view.isDirect() && view.hasRemaining()) {
            read(view, dtype());
        } else {
            view.put(toByteArray());
        }
    }

    /** A view of the same elements with another shape. */
    public Tensor reshape(Shape shape) {
        return new Tensor(Native.tensor_reshape(this, shape)[0]);
    }

    /** A view of the rows from {@code begin} up to {@code end}, along the first axis. */
    public Tensor rows(long begin, long end) {
        return new Tensor(Native.tensor_rows(this, begin, end)[0]);
    }

    /** A view of all of it, which stays open when this tensor, or the list or batch that owns it, is closed. */
    public Tensor share() {
        return reshape(shape());
    }

    /** A tensor with its own copy of the elements. */
    public Tensor copy() {
        return to(dtype());
    }

    /** A copy with another dtype. */
    public Tensor to(DType dtype) {
        return zeros(storage(), dtype, shape(), device()).filled(tensor -> tensor.set(this));
    }

    /** A copy on a device. */
    public Tensor to(Device device) {
        return zeros(storage(), dtype(), shape(), device).filled(tensor -> tensor.set(this));
    }

    /** A copy in another storage. */
    public Tensor to(Storage storage) {
        return zeros(storage, dtype(), shape(), device()).filled(tensor -> tensor.set(this));
    }

    /** Such as "Tensor(float32[2, 3])". */
    @Override
    public String toString() {
        try {
            return "Tensor(" + type() + ")";
        } catch (IllegalStateException closed) {
            return "Tensor(closed)";
        }
    }

    private Tensor filled(Consumer<Tensor> fill) {
        try {
            fill.accept(this);
            return this;
        } catch (RuntimeException | Error fault) {
            close();
            throw fault;
        }
    }

    private void write(Object values, DType dtype, long count) {
        Native.write_elements(this, values, dtype.code(), count);
    }

    private <A> A read(A values, DType dtype) {
        Native.read_elements(this, values, dtype.code(), shape().size());
        return values;
    }

    private int length(int perElement) {
        if (shape().size() > LARGEST_ARRAY / perElement) {
            throw new MxException.Unsupported(type() + " is too large for a Java array; read it by rows");
        }
        return (int) shape().size() * perElement;
    }
}
