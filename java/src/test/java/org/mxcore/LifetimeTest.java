package org.mxcore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LifetimeTest extends NativeTest {
    @Test
    @DisplayName("ort#19125: closing twice does nothing, and use after closing throws")
    void closeTwiceAndUseAfterClose() {
        Model model = dense();
        Predictor predictor = model.predictor();
        PredictorPool pool = model.pool();
        Tensor input = floats(Shape.of(1, 2), 1, 1);
        input.close();
        assertFault(IllegalStateException.class, "the Tensor is closed", () -> predictor.run(input));
        assertFault(IllegalStateException.class, "the Tensor is closed", () -> predictor.run(Map.of("data", input)));
        for (Resource resource : List.of(model, predictor, pool, input)) {
            resource.close();
            resource.close();
            assertTrue(resource.isClosed());
        }
        assertFault(IllegalStateException.class, "the Model is closed", model::predictor);
        assertFault(
                IllegalStateException.class,
                "the Predictor is closed",
                () -> predictor.run(new float[2], Shape.of(1, 2)));
        assertFault(
                IllegalStateException.class,
                "the PredictorPool is closed",
                () -> pool.run(new float[2], Shape.of(1, 2)));
    }

    @Test
    @DisplayName("ort#19125: a child works after its parent is closed")
    void parentBeforeChild() {
        Model model = dense();
        Predictor predictor = model.predictor();
        model.close();
        Tensor output = predictor.run(floats(Shape.of(1, 2), 1, 1));
        predictor.close();
        assertArrayEquals(new float[] {13, 27}, output.toFloatArray());
    }

    @Test
    @DisplayName("ort#19125: closing during a run lets the run finish, and frees afterwards")
    void closeDuringARun() throws Exception {
        Model model = dense();
        for (int round = 0; round < 40; round++) {
            Inference inference = round % 2 == 0 ? model.predictor() : model.pool(2, RunOptions.defaults());
            Tensor input = Tensor.zeros(Shape.of(50_000, 2));
            AtomicInteger runs = new AtomicInteger();
            List<Runnable> closings =
                    round % 4 < 2 ? List.of(inference::close, input::close) : List.of(input::close, inference::close);
            concurrently(round % 2 == 0 ? 2 : 6, thread -> {
                if (thread == 0) {
                    while (runs.get() < 2) {
                        Thread.yield();
                    }
                    closings.forEach(Runnable::run);
                } else {
                    assertThrows(IllegalStateException.class, () -> {
                        while (true) {
                            runs.incrementAndGet();
                            try (Tensor output = inference.run(input)) {
                                assertEquals(20, output.toFloatArray()[99_999]);
                            }
                        }
                    });
                }
            });
        }
    }

    @Test
    void aHandleIsFreedOnceAndOnlyAfterItsLastCall() {
        AtomicInteger frees = new AtomicInteger();
        Temporary handle = new Temporary(1, address -> frees.incrementAndGet());
        try (Call call = new Call()) {
            call.borrow(new Handle[] {handle, handle, handle});
            handle.close();
            assertEquals(0, frees.get());
        }
        assertEquals(1, frees.get());
        handle.close();
        assertEquals(1, frees.get());
    }

    @Test
    void forgottenHandlesAreCollectedButNeverWhileInUse() throws Exception {
        long before = Mxcore.liveHandles();
        concurrently(3, thread -> {
            for (int round = 0; round < 30; round++) {
                if (thread == 0) {
                    System.gc();
                } else {
                    Tensors outputs = dense().pool().run(Map.of("data", Tensor.zeros(Shape.of(10_000, 2))));
                    assertEquals(20, outputs.get(0).toFloatArray()[19_999]);
                }
            }
        });
        collectUntil(() -> Mxcore.liveHandles() == before);
    }

    @Test
    void aWrappedBufferLivesExactlyAsLongAsNativeCodeRefersToIt() throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(4).put(3, (byte) 7);
        WeakReference<ByteBuffer> watched = new WeakReference<>(buffer);
        Tensor tensor = Tensor.wrap(buffer, DType.UINT8, Shape.of(4, 1));
        DataIterator data = Iterators.ndArray().batchSize(4).build(Map.of("data", tensor), Map.of());
        buffer = null;
        tensor.close();
        System.gc();
        assertNotNull(watched.get());
        for (Batch batch : data) {
            assertArrayEquals(new int[] {0, 0, 0, 7}, batch.data().get(0).toIntArray());
        }
        data.close();
        collectUntil(() -> watched.get() == null);
    }

    @Test
    void aScopeClosesAllButWhatItKeeps() throws Exception {
        Tensor outside = Tensor.zeros(Shape.of(1));
        Tensor kept;
        Tensor dropped;
        try (Scope outer = Scope.open()) {
            try (Scope inner = Scope.open()) {
                dropped = outside.copy();
                kept = inner.keep(dropped.copy());
            }
            assertEquals(List.of(true, false), List.of(dropped.isClosed(), kept.isClosed()));
            concurrently(1, thread -> assertThrows(IllegalStateException.class, outer::close));
        }
        assertEquals(List.of(true, false), List.of(kept.isClosed(), outside.isClosed()));
    }

    @Test
    @DisplayName("mxnet#13265, mxnet#10867: 10,000 rounds of reshape and forward leave memory level and no handle")
    void reshapingLeaksNothing(@TempDir Path folder) throws Exception {
        // In a JVM whose heap is resident from the start, so that any growth is native.
        String output =
                Child.of("reshape", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch").succeed(folder);
        long[] figures = Arrays.stream(output.strip().split(" "))
                .mapToLong(Long::parseLong)
                .toArray();
        assertTrue(figures[1] - figures[0] < 2048, "resident kB after 2,000 and 10,000 rounds: " + output);
        assertEquals(0, figures[2], "live handles");
        assertEquals(0, figures[3], "bytes in use");
    }
}
