package org.mxcore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LimitsTest extends NativeTest {
    private static final int LENGTH = 100_000;

    /** Each node adds 1. */
    private static String chain() {
        StringBuilder json = new StringBuilder("{\"nodes\": [{\"op\": \"null\", \"name\": \"data\", \"inputs\": []}");
        for (int node = 0; node < LENGTH; node++) {
            json.append(", {\"op\": \"_plus_scalar\", \"name\": \"n")
                    .append(node)
                    .append("\", \"attrs\": {\"scalar\": \"1\"}, \"inputs\": [[")
                    .append(node)
                    .append(", 0]]}");
        }
        return json.append("], \"heads\": [[").append(LENGTH).append(", 0]]}").toString();
    }

    private static void useALongChain(Path file) {
        Scope scope = Scope.open();
        try (scope) {
            Symbol graph = Symbol.fromJson(chain());
            Executor executor = Executor.builder(graph)
                    .shape("data", Shape.of(1))
                    .gradient("data", Executor.Request.WRITE)
                    .build();
            executor.forward(true);
            executor.backward(floats(Shape.of(1), 3));
            assertArrayEquals(new float[] {3}, executor.gradients().get("data").toFloatArray());

            Model.of(graph, Map.of()).save(file, Map.of("data", Shape.of(1)));
            assertArrayEquals(
                    new float[] {LENGTH + 2}, Model.load(file).predictor().run(new float[] {2}, Shape.of(1)));
        }
    }

    @Test
    void aLongChainLivesAndDiesOnAQuarterOfTheUsualStack(@TempDir Path folder) throws Exception {
        FutureTask<Void> task = new FutureTask<>(() -> useALongChain(folder.resolve("chain.onnx")), null);
        new Thread(null, task, "small stack", 256 << 10).start();
        task.get();
    }

    @Test
    void anExecutorOutlivesAShapeThatIsTooLarge() {
        Symbol data = Symbol.variable("data");
        Symbol graph = Symbol.apply("relu", "r", List.of(data), Map.of());
        Executor executor = Executor.builder(graph)
                .value("data", floats(Shape.of(2), -1, 5))
                .build();
        Shape huge = Shape.of(1L << 50);
        long bytes = Mxcore.memoryInUse();
        assertFault(MxException.OutOfMemory.class, "out of memory", () -> executor.reshape(Map.of("data", huge)));
        assertFault(
                MxException.OutOfMemory.class,
                "\"data\"",
                () -> Executor.builder(graph).shape("data", huge).build());
        assertEquals(bytes, Mxcore.memoryInUse());
        executor.forward(false);
        assertArrayEquals(new float[] {0, 5}, executor.outputs().get(0).toFloatArray());
    }
}
