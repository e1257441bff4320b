package org.mxcore;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;

/** What tests/gpu runs on its test devices: an epoch on one GPU, and another on two. */
final class GpuMain {
    private GpuMain() {}

    @SuppressWarnings("try")
    public static void main(String[] arguments) {
        System.out.println(Device.gpuCount());
        Path records = Path.of(arguments[0]);
        try (Scope scope = Scope.open()) {
            exchangeElements();
            train(records, "one", builder -> builder);
            List<Device> two = List.of(Device.gpu(0), Device.gpu(1));
            train(records, "two", builder -> builder.devices(two).option("kvstore", "nccl"));
        }
    }

    private static void exchangeElements() {
        Tensor halves = Tensor.zeros(DType.FLOAT16, Shape.of(3), Device.gpu(1));
        halves.set(new int[] {1, -2, 2049});
        try {
            halves.set(new int[] {7, 7});
            throw new AssertionError("two values were taken for three");
        } catch (MxException.InvalidArgument expected) {
            float[] read = Ops.negative().invoke(halves).toFloatArray();
            if (!Arrays.equals(read, new float[] {-1, 2, -2048})) {
                throw new AssertionError(Arrays.toString(read));
            }
        }
    }

    private static void train(Path records, String prefix, UnaryOperator<Trainer.Builder> place) {
        DataIterator data = Iterators.imageRecord()
                .pathImgrec(records)
                .dataShape(3, 8, 8)
                .batchSize(12)
                .scale(1.0 / 256)
                .build();
        Symbol scores = Ops.fullyConnected(3).name("fc").apply(Symbol.variable("data"));
        Symbol network = Ops.softmaxOutput().name("softmax").apply(scores);
        RunOptions options = RunOptions.defaults()
                .withDevice(Device.gpu(1))
                .withSeed(1)
                .withPrecision(DType.FLOAT16)
                .withOption("cudnn_off", true);
        Trainer trainer = place.apply(Trainer.builder(network, Optimizers.sgd().build()))
                .inputs(data)
                .options(options)
                .option("loss_scale_period", 2)
                .build();
        trainer.trainEpoch(data);
        trainer.save(Path.of(prefix), 1, data);
        System.out.println(trainer.lossScale());
    }
}
