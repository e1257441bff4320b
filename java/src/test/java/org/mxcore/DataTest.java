package org.mxcore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DataTest extends NativeTest {
    private static DataIterator fiveRows() {
        return Iterators.ndArray().batchSize(2).build(Map.of("data", floats(Shape.of(5, 1), 0, 1, 2, 3, 4)), Map.of());
    }

    @Test
    void aLoopBorrowsEachBatchAndEndsAtTheNextEpoch() {
        DataIterator data = fiveRows();
        assertEquals(Map.of("data", new TensorType(DType.FLOAT32, Shape.of(2, 1))), data.dataTypes());
        assertEquals(3, data.batchCount());
        long before = Mxcore.liveHandles();
        for (int epoch = 0; epoch < 2; epoch++) {
            assertEquals(new DataIterator.Position(epoch, 0), data.position());
            List<String> seen = new ArrayList<>();
            for (Batch batch : data) {
                seen.add(batch.data().get(0).toIntArray()[0] + " " + batch.padding());
            }
            assertEquals(List.of("0 0", "2 0", "4 1"), seen);
            assertEquals(before, Mxcore.liveHandles());
        }
    }

    /** A HashMap too gives "q" before "b". */
    private static Map<String, Tensor> twoTensorsIn(Map<String, Tensor> map) {
        map.put("q", floats(Shape.of(1), 1));
        map.put("b", floats(Shape.of(1), 2));
        return map;
    }

    @Test
    void aMapKeepsItsOrderAndOneWithoutGoesByName(@TempDir Path folder) {
        Map<String, Tensor> ordered = Collections.unmodifiableMap(twoTensorsIn(new LinkedHashMap<>()));
        assertEquals(List.of("q", "b"), Batch.of(ordered, Map.of()).data().names());
        for (Map<String, Tensor> unordered : List.of(twoTensorsIn(new HashMap<>()), Map.copyOf(ordered))) {
            assertEquals(List.of("b", "q"), Batch.of(unordered, Map.of()).data().names());
            Tensors.save(folder.resolve("saved.params"), unordered);
            assertEquals(
                    List.of("b", "q"),
                    Tensors.load(folder.resolve("saved.params")).names());
        }
    }

    @Test
    void severalLabelsNeedAMapWithAnOrder() {
        Map<String, Tensor> data = Map.of("data", floats(Shape.of(1), 0));
        Map<String, Tensor> ordered = twoTensorsIn(new LinkedHashMap<>());
        assertEquals(List.of("q", "b"), Batch.of(data, ordered).labels().names());
        for (Map<String, Tensor> labels : List.of(new HashMap<>(ordered), Map.copyOf(ordered))) {
            String message = assertThrows(MxException.InvalidArgument.class, () -> Batch.of(data, labels))
                    .getMessage();
            assertTrue(message.contains("[b, q]") && message.contains("LinkedHashMap"), message);
            assertThrows(
                    MxException.InvalidArgument.class, () -> DataIterator.of(data, labels, Map.of("batch_size", 1)));
        }
    }

    @Test
    void aLoopThatIsLeftLosesNoBatchAndLeaksNone() {
        DataIterator data = fiveRows();
        Iterator<Batch> loop = data.iterator();
        Batch first = loop.next();
        assertTrue(loop.hasNext());
        assertFalse(first.isClosed());
        Batch second = data.nextBatch().orElseThrow();
        data.close();
        assertTrue(first.isClosed());
        assertArrayEquals(new int[] {2, 3}, second.data().get("data").toIntArray());
        assertThrows(IllegalStateException.class, loop::next);
    }

    @Test
    void askingForAnotherBatchMovesNothing(@TempDir Path folder) {
        DataIterator data = fiveRows();
        assertTrue(data.iterator().hasNext());
        data.reset();
        assertEquals(new DataIterator.Position(0, 0), data.position());

        Symbol loss = Ops.makeLoss().apply(Ops.fullyConnected(1).name("fc").apply(Symbol.variable("data")));
        Trainer trainer =
                Trainer.builder(loss, Optimizers.sgd().build()).inputs(data).build();
        Iterator<Batch> loop = data.iterator();
        trainer.step(loop.next());
        assertTrue(loop.hasNext());
        assertEquals(new DataIterator.Position(0, 2), data.position());
        trainer.save(folder.resolve("m"), 1, data);
        assertArrayEquals(new int[] {2, 3}, loop.next().data().get(0).toIntArray());
        trainer.resume(folder.resolve("m"), data);
        trainer.trainEpoch(data);
        assertEquals(3, trainer.steps());
    }

    @Test
    void whatWasOnlyLentSaysHowToKeepIt() {
        DataIterator data = fiveRows();
        Iterator<Batch> loop = data.iterator();
        Batch batch = loop.next();
        batch.data().get(0).close();
        Tensor part = batch.data().get(0);
        assertArrayEquals(new int[] {0, 1}, part.toIntArray());
        loop.next();
        assertFault(IllegalStateException.class, "nextBatch()", batch::padding);
        assertFault(IllegalStateException.class, "share()", part::shape);
    }

    @Test
    void recordsAreReadInOrderAndByKey(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("a.rec");
        try (RecordWriter writer = RecordWriter.create(file, folder.resolve("a.idx"))) {
            writer.write(7, new byte[] {1, 2, 3});
            writer.write(3, new byte[0]);
            writer.commit();
        }
        // The magic number, the length, and the record padded to four bytes.
        byte[] layout = {0x0a, 0x23, (byte) 0xd7, (byte) 0xce, 3, 0, 0, 0, 1, 2, 3, 0};
        assertArrayEquals(layout, Arrays.copyOf(Files.readAllBytes(file), layout.length));

        RecordReader reader = RecordReader.open(file);
        List<Integer> lengths = new ArrayList<>();
        reader.forEach(record -> lengths.add(record.length));
        assertEquals(List.of(3, 0), lengths);
        RecordIndex index = reader.index(folder.resolve("a.idx"));
        reader.close();
        assertEquals(List.of("7", "3"), index.keys());
        assertArrayEquals(new byte[] {1, 2, 3}, index.read(7).orElseThrow());
        assertEquals(Optional.empty(), index.read(8));
    }

    @Test
    @DisplayName("mxnet#9974, mxnet#18227: eight threads share a reader, and keys and ids keep all 64 bits")
    void threadsShareAReader(@TempDir Path folder) throws Exception {
        long first = (1L << 60) + 25_130_987;
        try (RecordWriter writer = RecordWriter.create(folder.resolve("a.rec"), folder.resolve("a.idx"))) {
            for (int number = 0; number < 200; number++) {
                writer.write(
                        first + number,
                        ImageRecord.of(first + number, 0, new byte[number]).pack());
            }
            writer.commit();
        }
        RecordIndex index = RecordReader.open(folder.resolve("a.rec")).index(folder.resolve("a.idx"));
        concurrently(8, thread -> {
            for (int turn = 0; turn < 200; turn++) {
                int number = (turn + 25 * thread) % 200;
                ImageRecord record =
                        ImageRecord.unpack(index.read(first + number).orElseThrow());
                assertEquals(first + number, record.id());
                assertEquals(number, record.image().length);
            }
        });
    }

    @Test
    void aWriterThatIsNotCommittedSaysSoAndLeavesTheOldFile(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("a.rec"), "old");
        RecordWriter writer = RecordWriter.create(file);
        writer.write(new byte[1]);
        assertFault(IllegalStateException.class, "commit()", writer::close);
        writer.close();
        assertEquals("old", Files.readString(file));
    }

    @Test
    void anImageRecordKeepsItsParts() {
        ImageRecord record = ImageRecord.unpack(
                ImageRecord.of(-1, new float[] {1, 2}, new byte[] {9}).pack());
        assertEquals(-1, record.id());
        assertArrayEquals(new float[] {1, 2}, record.labels());
        assertArrayEquals(new byte[] {9}, record.image());
        assertThrows(MxException.BadFile.class, () -> ImageRecord.unpack(new byte[5]));
    }
}
