package org.mxcore;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Spliterator;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** The C interface's lists of tensors and of types, to and from Java's collections. */
final class Lists {
    static final int UNKNOWN = -1;

    private Lists() {}

    /**
     * In the map's own order, or if it has none, in that of the names. The order of {@code Map.of} changes from run to
     * run, and would reach saved files, an iterator's fingerprint and the sum in a global norm.
     */
    static Temporary tensors(Map<String, Tensor> tensors) {
        Map<String, Tensor> ordered = hasOrder(tensors) ? tensors : byName(tensors);
        return filled(
                emptyTensors(),
                list -> ordered.forEach(
                        (name, tensor) -> Native.tensors_append(list, name, Objects.requireNonNull(tensor, name))));
    }

    /** Labels are paired with outputs by position, so any order but the caller's would give wrong metrics. */
    static Temporary labels(Map<String, Tensor> labels) {
        if (!hasOrder(labels)) {
            throw new MxException.InvalidArgument("the labels " + byName(labels).keySet()
                    + " are in a map that has no order, but labels are paired with outputs in order;"
                    + " give them in a LinkedHashMap");
        }
        return tensors(labels);
    }

    /** Java 17 has no SequencedMap, and this also sees through wrappers such as {@code unmodifiableMap}. */
    private static boolean hasOrder(Map<String, Tensor> tensors) {
        return tensors.size() < 2 || tensors.entrySet().spliterator().hasCharacteristics(Spliterator.ORDERED);
    }

    private static Map<String, Tensor> byName(Map<String, Tensor> tensors) {
        Map<String, Tensor> sorted = new TreeMap<>(Comparator.nullsFirst(Comparator.<String>naturalOrder()));
        sorted.putAll(tensors);
        return sorted;
    }

    static Temporary tensors(List<Tensor> tensors) {
        return filled(
                emptyTensors(),
                list -> tensors.forEach(
                        tensor -> Native.tensors_append(list, null, Objects.requireNonNull(tensor, "tensor"))));
    }

    static Temporary keyed(Map<?, Tensor> tensors) {
        return keyed(List.of(tensors));
    }

    /** Tensors under a store's keys, of which each may be in several maps. */
    static Temporary keyed(List<? extends Map<?, Tensor>> maps) {
        return filled(emptyTensors(), list -> {
            for (Map<?, Tensor> map : maps) {
                map.forEach((key, tensor) -> {
                    if (!(key instanceof String || key instanceof Integer || key instanceof Long)) {
                        throw new MxException.InvalidArgument("the key " + key + " is neither a string nor an integer");
                    }
                    Native.tensors_append(list, key.toString(), Objects.requireNonNull(tensor, key.toString()));
                });
            }
        });
    }

    /** Encoded images, each as a uint8 tensor of one axis. */
    static Temporary images(List<byte[]> images) {
        return filled(emptyTensors(), list -> {
            for (byte[] image : images) {
                try (Tensor bytes = Tensor.of(image, Shape.of(image.length))) {
                    Native.tensors_append(list, null, bytes);
                }
            }
        });
    }

    static Temporary types(Map<String, TensorType> types) {
        return types(types, Map.of());
    }

    /** The dtypes of {@code shapes} are left to inference. */
    static Temporary types(Map<String, TensorType> types, Map<String, Shape> shapes) {
        return filled(new Temporary(Native.types_create()[0], Native::free_types), list -> {
            types.forEach(
                    (name, type) -> Native.types_append(list, name, type.dtype().code(), type.shape()));
            shapes.forEach((name, shape) -> Native.types_append(list, name, UNKNOWN, shape));
        });
    }

    /** The contents of a {@code core_types}, which this frees. */
    static Map<String, TensorType> takeTypes(long types) {
        Map<String, TensorType> result = new LinkedHashMap<>();
        take(types, result::put);
        return Collections.unmodifiableMap(result);
    }

    /** The same without the names, which need not be distinct. */
    static List<TensorType> takeTypeList(long types) {
        List<TensorType> result = new ArrayList<>();
        take(types, (name, type) -> result.add(type));
        return Collections.unmodifiableList(result);
    }

    private static void take(long types, BiConsumer<String, TensorType> receiver) {
        try (Temporary list = new Temporary(types, Native::free_types)) {
            long count = Native.types_count(list)[0];
            for (long index = 0; index < count; index++) {
                long[] entry = Native.types_get(list, index);
                Shape shape = entry[3] == UNKNOWN ? Shape.UNKNOWN : new Shape(Native.extents_at(entry[2], entry[3]));
                receiver.accept(Text.at(entry[0]), new TensorType(DType.of(entry[1]), shape));
            }
        }
    }

    private static Temporary emptyTensors() {
        return new Temporary(Native.tensors_create()[0], Native::free_tensors);
    }

    private static Temporary filled(Temporary list, Consumer<Temporary> fill) {
        try {
            fill.accept(list);
            return list;
        } catch (RuntimeException | Error fault) {
            list.close();
            throw fault;
        }
    }
}
