package org.mxcore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;

class SparseTest extends NativeTest {
    private static Tensor longs(long... values) {
        return Tensor.of(values, Shape.of(values.length));
    }

    @Test
    @DisplayName("mxnet#9190: rows of a large table keep their ids")
    void rowsOfALargeTableKeepTheirIds() {
        Tensor values = floats(Shape.of(2, 2), 1, 2, 3, 4);
        Tensor table = Tensor.rowSparse(values, longs(59_000_009, 59_000_001), Shape.of(60_000_000, 2));
        for (Tensor each : List.of(table, table.share(), table.copy(), table.to(DType.FLOAT64))) {
            assertEquals(Storage.ROW_SPARSE, each.storage());
            assertArrayEquals(
                    new long[] {59_000_001, 59_000_009}, each.indices().toLongArray());
            assertArrayEquals(new float[] {3, 4, 1, 2}, each.values().toFloatArray());
        }
    }

    @Test
    void aMatrixConvertsAndMultiplies() {
        Tensor matrix = Tensor.csr(floats(Shape.of(3), 1, 2, 3), longs(0, 2, 1), longs(0, 2, 3), Shape.of(2, 3));
        Tensor dense = matrix.to(Storage.DENSE);
        assertArrayEquals(new float[] {1, 0, 2, 0, 3, 0}, dense.toFloatArray());
        assertArrayEquals(new long[] {0, 2, 3}, dense.to(Storage.CSR).indptr().toLongArray());
        Tensor column = floats(Shape.of(3, 1), 1, 10, 100);
        Tensors product = Tensors.invoke("dot", List.of(matrix, column), Map.of(), RunOptions.defaults());
        assertArrayEquals(new float[] {201, 30}, product.get(0).toFloatArray());
    }

    @Test
    void whatIsNotThereIsRefusedByName() {
        Tensor nothing = Tensor.zeros(Storage.ROW_SPARSE, DType.FLOAT32, Shape.of(4, 2), Device.cpu());
        assertEquals(Shape.of(0, 2), nothing.values().shape());
        assertThrows(MxException.InvalidArgument.class, nothing::indptr);
        assertTrue(assertThrows(MxException.InvalidArgument.class, () -> nothing.rows(0, 1))
                .getMessage()
                .contains("row_sparse"));
        assertThrows(
                MxException.InvalidArgument.class,
                () -> Tensor.rowSparse(floats(Shape.of(1), 1), longs(4), Shape.of(4)));
    }
}
