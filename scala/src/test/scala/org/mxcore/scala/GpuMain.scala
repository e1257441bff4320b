package org.mxcore.scala

import java.nio.file.Path

/** What tests/gpu runs on its test devices: an epoch on one GPU, and another on two. */
object GpuMain {
  def main(arguments: Array[String]): Unit = {
    println(Device.gpus.size)
    train(Path.of(arguments(0)), "one", Nil, "local")
    train(Path.of(arguments(0)), "two", Device.gpus.take(2), "nccl")
  }

  private def train(records: Path, prefix: String, devices: Seq[Device], store: String): Unit = scoped {
    val data = DataIterator.imageRecord(records, dataShape = Seq(3, 8, 8), batchSize = 12, scale = 1.0 / 256)
    val scores = Symbol.fullyConnected(Symbol.variable("data"), numHidden = 3, name = "fc")
    val trainer = Trainer(
      Symbol.softmaxOutput(scores, name = "softmax"),
      data,
      Optimizer.Sgd(),
      options = RunOptions(Device.gpu(1), seed = 1, precision = DType.Float16, settings = Map("cudnn_off" -> "True")),
      devices = devices,
      settings = Map("kvstore" -> store, "loss_scale_period" -> "2")
    )
    trainer.trainEpoch(data)
    trainer.save(Path.of(prefix), 1, data)
    println(trainer.lossScale)
  }
}
