package org.mxcore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServingTest extends NativeTest {
    private static void assertPredictsAsMxnet(Model model) {
        Tensors recorded = Tensors.load(TINY_RUN);
        Tensor data = recorded.get("data");
        float[] expected = recorded.get("output").toFloatArray();
        for (Inference inference : List.of(model.predictor(Device.cpu()), model.pool())) {
            assertArrayEquals(expected, inference.run(data).toFloatArray(), 1e-6f);
            assertArrayEquals(expected, inference.run(data.toFloatArray(), data.shape()), 1e-6f);
            assertArrayEquals(
                    expected,
                    inference.run(Map.of("data", data)).get("softmax_output").toFloatArray(),
                    1e-6f);
        }
    }

    private static Model sentThroughAStream(Model model) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream output = new ObjectOutputStream(bytes)) {
            output.writeObject(model);
        }
        model.close();
        try (ObjectInputStream input = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
            return (Model) input.readObject();
        }
    }

    @Test
    void aProfilerTimesEachStep(@TempDir Path folder) throws IOException {
        Predictor predictor = dense().predictor(Device.cpu());
        Profiler profiler = Profiler.create();
        predictor.run(Tensor.zeros(Shape.of(3, 2)));
        profiler.stop();
        predictor.run(Tensor.zeros(Shape.of(3, 2)));
        ProfiledStep step = profiler.steps().get(profiler.steps().size() - 1);
        assertEquals(new ProfiledStep("forward", "fc", step.kernel(), "cpu:0", 1, step.seconds(), 24), step);
        assertTrue(step.seconds() > 0 && step.seconds() < 10);
        assertContains(step.kernel(), profiler.table());
        profiler.saveTrace(folder.resolve("trace.json"));
        assertContains("\"name\":\"fc\"", Files.readString(folder.resolve("trace.json")));
    }

    @Test
    void anSsdBecomesADetector() {
        Symbol anchors = Symbol.variable("anchors");
        Symbol label = Symbol.variable("label");
        Symbol targets =
                Symbol.apply("MultiBoxTarget", "t", List.of(anchors, label, Symbol.variable("data")), Map.of());
        Symbol loss = Symbol.apply("elemwise_sub", "d", List.of(Symbol.variable("shift"), targets.output(0)), Map.of());
        Tensor box = Tensor.of(new float[] {0, 0, 1, 1}, Shape.of(1, 1, 4));
        Model trained = Model.of(loss, Map.of("anchors", box, "shift", Tensor.zeros(Shape.of(1, 4))));
        Tensor even = Tensor.zeros(Shape.of(1, 2, 1));
        Model detector = trained.asDetector(Map.of());
        Model strict = trained.asDetector(Map.of("threshold", 0.6));
        assertArrayEquals(
                new float[] {0, 0.5f, 0, 0, 1, 1}, detector.pool().run(even).toFloatArray());
        assertEquals(-1, strict.pool().run(even).toFloatArray()[0]);
    }

    @Test
    void aModelGoesThroughOnnxAndBack(@TempDir Path folder) {
        Path file = folder.resolve("tiny.onnx");
        Model.load(TINY).save(file);
        assertPredictsAsMxnet(Model.load(file));
        Model.load(TINY)
                .save(file, Map.of("data", Tensors.load(TINY_RUN).get("data").shape()));
        assertPredictsAsMxnet(Model.load(file));
    }

    @Test
    void aCheckpointPredictsAsInMxnet() {
        Model model = Model.load(TINY);
        assertEquals(List.of("data"), model.inputNames());
        assertEquals(List.of("softmax_output"), model.outputNames());
        assertPredictsAsMxnet(model);
        assertPredictsAsMxnet(Model.of(model.symbol(), model.weights().asMap()));
        assertFault(MxException.class, "0004", () -> Model.load(TINY, 4));
    }

    @Test
    void serializationKeepsEverything() throws Exception {
        assertPredictsAsMxnet(sentThroughAStream(Model.load(TINY)));
        Model copy = sentThroughAStream(colours());
        assertEquals(colours().preprocessing(), copy.preprocessing());
        assertEquals("绿", copy.predictor().classify(png(0x00ff00), 1).get(0).name());
        byte[] bytes = copy.toBytes();
        assertThrows(MxException.BadFile.class, () -> Model.fromBytes(Arrays.copyOf(bytes, bytes.length - 1)));
    }

    @Test
    void aModelThatTheFirstReleaseSerializedOpens() throws Exception {
        Path folder = Path.of("tests/data/release-0.1");
        try (ObjectInputStream input = new ObjectInputStream(Files.newInputStream(folder.resolve("model.ser")))) {
            Model model = (Model) input.readObject();
            assertEquals(List.of("chien égaré", "red, or so", "绿"), model.classNames());
            assertArrayEquals(Model.load(folder.resolve("pictures")).toBytes(), model.toBytes());
        }
    }

    @Test
    void modelsLoadFromResources() throws Exception {
        assertPredictsAsMxnet(Model.fromResources(getClass(), "/tiny-symbol.json", "/tiny-0003.params"));
        Path classes =
                Path.of(getClass().getResource("/tiny-symbol.json").toURI()).getParent();
        Files.write(classes.resolve("tiny.model"), Model.load(TINY).toBytes());
        assertPredictsAsMxnet(Model.fromResource(getClass(), "/tiny.model"));
        assertFault(
                MxException.Io.class, "relative to its package", () -> Model.fromResource(getClass(), "tiny.model"));
        assertFault(
                MxException.BadFile.class,
                "/tiny-0003.params",
                () -> Model.fromResource(getClass(), "/tiny-0003.params"));
        assertFault(
                MxException.BadFile.class,
                "-symbol.json first",
                () -> Model.fromResources(getClass(), "/tiny-0003.params", "/tiny-symbol.json"));
    }

    @Test
    void anInterruptCancelsNoRequestAndStaysSet() {
        PredictorPool pool = dense().pool();
        Thread.currentThread().interrupt();
        try {
            assertArrayEquals(new float[] {13, 27}, pool.run(new float[] {1, 1}, Shape.of(1, 2)));
        } finally {
            assertTrue(Thread.interrupted());
        }
    }

    @Test
    @DisplayName("mxnet#11242: a non-square picture with distinct R, G and B gives the same scores by every route")
    void everyKindOfImageInputAgrees(@TempDir Path folder) throws IOException {
        byte[] png = png(0x3296c8);
        Path file = Files.write(folder.resolve("a.png"), png);
        PredictorPool pool = colours().pool();
        List<Prediction> best = pool.classify(file, 2);
        double total = Math.exp(0.5) + Math.exp(1.5) + Math.exp(2);
        assertEquals(List.of(2, 1), best.stream().map(Prediction::label).toList());
        assertEquals("blue \uD83D\uDD35", best.get(0).name());
        assertEquals(Math.exp(2) / total, best.get(0).score(), 1e-6);

        assertEquals(
                best,
                pool.classify(ByteBuffer.allocateDirect(png.length).put(png).flip(), 2));
        assertEquals(best, BufferedImages.classify(pool, ImageIO.read(file.toFile()), 2));
        List<List<Prediction>> both = pool.classifyAll(List.of(png(0xff0000), png), 1);
        assertEquals(
                List.of(0, 2), both.stream().map(each -> each.get(0).label()).toList());
        assertEquals(Shape.of(1, 3, 4, 6), colours().preprocess(List.of(png)).shape());

        Path text = Files.writeString(folder.resolve("b.png"), "not a picture");
        assertFault(MxException.class, "b.png", () -> pool.classify(text, 1));
        assertFault(MxException.Io.class, "no such file", () -> pool.classify(folder.resolve("c.png"), 1));
    }

    @Test
    void aServerLowersThePixelLimit() throws IOException {
        byte[] png = png(0x3296c8);
        RunOptions wary = RunOptions.defaults().withOption("max_pixels", 5);
        assertFault(
                MxException.class,
                "limit of 5 pixels",
                () -> colours().pool(2, wary).classify(png, 1));
        assertFault(MxException.class, "limit of 5 pixels", () -> Images.decode(ByteBuffer.wrap(png), wary.others()));
    }

    @Test
    void aBufferedImageHasThePixelsOfItsFile() throws IOException {
        Random random = new Random(1);
        for (int type :
                new int[] {BufferedImage.TYPE_BYTE_GRAY, BufferedImage.TYPE_3BYTE_BGR, BufferedImage.TYPE_INT_RGB}) {
            BufferedImage image = new BufferedImage(5, 3, type);
            for (int pixel = 0; pixel < 15; pixel++) {
                image.setRGB(pixel % 5, pixel / 5, random.nextInt());
            }
            ByteArrayOutputStream file = new ByteArrayOutputStream();
            ImageIO.write(image, "png", file);
            Tensor pixels = BufferedImages.toTensor(image);
            assertArrayEquals(Images.decode(file.toByteArray()).toByteArray(), pixels.toByteArray());
            assertArrayEquals(
                    pixels.toByteArray(),
                    Images.decode(Images.encodePng(pixels)).toByteArray());
            assertEquals(
                    Shape.of(6, 2, 3),
                    Images.decode(Images.encodeJpeg(Images.resize(pixels, 6, 2), 90))
                            .shape());
        }
    }

    @Test
    @DisplayName("mxnet#4354: a wrong input is refused by name, and the next request is served")
    void wrongInputsAreRefusedAndTheNextRequestIsServed() {
        PredictorPool pool = dense().pool(1, RunOptions.defaults());
        Class<MxException.InvalidArgument> invalid = MxException.InvalidArgument.class;
        assertFault(invalid, "3 values", () -> pool.run(new float[3], Shape.of(1, 2)));
        assertFault(invalid, "\"data\"", () -> pool.run(new float[3], Shape.of(1, 3)));
        assertFault(invalid, "date", () -> pool.run(Map.of("date", floats(Shape.of(1, 2), 1, 1))));
        assertArrayEquals(new float[] {13, 27}, pool.run(new float[] {1, 1}, Shape.of(1, 2)));
        assertFault(invalid, "at least 1", () -> dense().pool(0, RunOptions.defaults()));

        Predictor halves = Model.of(Ops.sliceChannel(2).apply(Symbol.variable("data")), Map.of())
                .predictor();
        assertFault(invalid, "several outputs", () -> halves.run(new float[2], Shape.of(1, 2)));
    }

    @Test
    @DisplayName("mxnet#11458: a pool gives each of 50 threads its own answers")
    void aPoolGivesEachOfFiftyThreadsItsOwnAnswers() throws Exception {
        Model model = dense();
        long before = Mxcore.liveHandles();
        PredictorPool pool = model.pool(3, RunOptions.defaults().withThreads(1));
        concurrently(50, thread -> {
            for (int round = 0; round < 200; round++) {
                float[] expected = {thread + 2 * round + 10, 3 * thread + 4 * round + 20};
                assertArrayEquals(expected, pool.run(new float[] {thread, round}, Shape.of(1, 2)));
            }
        });
        assertEquals(before + 3, Mxcore.liveHandles());
    }

    @Test
    @DisplayName("mxnet#11332: graphs are built, and predictors made, run and closed, on different threads")
    void handlesGoFromThreadToThread() throws Exception {
        Model[] models = new Model[50];
        Predictor[] predictors = new Predictor[50];
        concurrently(50, thread -> models[thread] = dense());
        concurrently(50, thread -> predictors[thread] = models[thread].predictor());
        concurrently(50, thread -> {
            models[thread].close();
            float[] expected = {thread + 12, 3 * thread + 24};
            assertArrayEquals(expected, predictors[thread].run(new float[] {thread, 1}, Shape.of(1, 2)));
        });
        concurrently(50, thread -> predictors[thread].close());
    }

    @Test
    @DisplayName("mxnet#16224: a cut .params, a page or a pointer is an error with the path and the cause")
    void aBrokenDownload(@TempDir Path folder) throws IOException {
        Model.load(TINY).save(folder.resolve("net"), 0);
        Path file = folder.resolve("net-0000.params");
        byte[] whole = Files.readAllBytes(file);
        Map<String, byte[]> causes = Map.of(
                "cut short", Arrays.copyOf(whole, whole.length / 2),
                "HTML", "<!DOCTYPE html>".getBytes(StandardCharsets.UTF_8),
                "Git LFS", "version https://git-lfs.github.com/spec/v1\n".getBytes(StandardCharsets.UTF_8));
        for (Map.Entry<String, byte[]> each : causes.entrySet()) {
            Files.write(file, each.getValue());
            assertFault(MxException.BadFile.class, each.getKey(), () -> Model.load(file));
            assertFault(MxException.BadFile.class, file.toString(), () -> Model.load(folder.resolve("net")));
        }
    }

    @Test
    void aPredictorRefusesASecondThread() throws Exception {
        Predictor predictor = dense().predictor(RunOptions.defaults().withThreads(1));
        Tensor input = Tensor.zeros(Shape.of(200_000, 2));
        AtomicBoolean refused = new AtomicBoolean();
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        concurrently(2, thread -> {
            while (!refused.get() && System.nanoTime() < deadline) {
                try {
                    predictor.run(input).close();
                } catch (MxException.InvalidArgument fault) {
                    assertContains("another thread", fault.getMessage());
                    refused.set(true);
                }
            }
        });
        assertTrue(refused.get());
    }
}
