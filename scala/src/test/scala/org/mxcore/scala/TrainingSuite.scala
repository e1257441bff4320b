package org.mxcore.scala

import java.nio.file.Files

import scala.collection.immutable.SeqMap
import scala.util.Using

import org.mxcore.Mxcore

class TrainingSuite extends LeakFreeSuite {
  private val sgd = Optimizer.Sgd(learningRate = 0.1, momentum = 0.5)

  private def line = Symbol.linearRegressionOutput(Symbol.fullyConnected(Symbol.variable("x"), 1, "fc"), name = "y")

  /** Five points of y = 2x + 1. */
  private def points(batchSize: Long, shuffle: Boolean = false) = {
    val x = floats(-2, -1, 0, 1, 2).reshape(Shape(5, 1))
    DataIterator.ndArray(Map("x" -> x), Map("y_label" -> (2 * x + 1)), batchSize, shuffle)
  }

  private def weightsOf(trainer: Trainer) = trainer.model().weights().byName

  check("an updater follows its optimizer and its schedule") {
    val weights = Map("w" -> floats(1))
    val updater = Updater(sgd, Some(Schedule.Factor(step = 1, factor = 0.5, baseLr = 0.4)))
    for (_ <- 1 to 2) updater.update(weights, Map("w" -> floats(1)))
    assertValues(weights("w"), 1 - 0.4 - (0.5 * 0.4 + 0.2))
    updater.learningRate = 0.25
    assertEquals((updater.learningRate, updater.updates), (0.25, 2L))
  }

  check("a loop covers an epoch, with its padding, and the next loop the next") {
    val data = points(batchSize = 2)
    assertEquals(data.dataTypes.toMap, Map("x" -> TensorType(DType.Float32, Shape(2, 1))))
    assertEquals(data.iterator.map(_.padding).toList, List(0L, 0L, 1L))
    assertEquals(data.position, Position(epoch = 1, sample = 0))
    data.seek(Position(epoch = 1, sample = 2))
    assertValues(data.nextBatch().get.labels("y_label"), 1, 3)
  }

  check("labels keep the order in which they were written, or are refused") {
    val data = Map("x" -> floats(0))
    val names = Vector("e", "d", "c", "b", "a")
    val labels = names.map(_ -> floats(1))
    assertEquals(Batch(data, labels.take(4).toMap).labels.names, names.take(4))
    assertEquals(Batch(data, SeqMap.from(labels)).labels.names, names)
    def refusal(call: => Any) = intercept[IllegalArgumentException](call).getMessage
    assert(refusal(Batch(data, labels.toMap)).contains("SeqMap"))
    assert(refusal(DataIterator.ndArray(data, labels.toMap, batchSize = 1)).contains("SeqMap"))
  }

  check("one step is that worked out by hand") {
    val data = points(batchSize = 5)
    val trainer = Trainer(line, data, sgd, initializer = Some(Initializer.Zero()))
    val meter = Meter(Metric.Mse())
    for (batch <- data) trainer.step(batch, meter)
    assertEqualsDouble(meter.value, 9, 1e-6)
    assertValues(weightsOf(trainer)("fc_weight"), 0.4)
    assertValues(weightsOf(trainer)("fc_bias"), 0.1)
  }

  check("training finds the line, and reports each metric under its own value") {
    val data = points(batchSize = 5)
    val trainer = Trainer(line, data, sgd)
    val errors = (1 to 60).map(_ => trainer.trainEpoch(data, Metric.Mse())(Metric.Mse()))
    assert(errors.head > 1 && errors.last < 1e-8, errors)
    assertEquals(
      trainer.evaluate(data, Metric.Mae(), Metric.Rmse()).keys.toList,
      List[Metric](Metric.Mae(), Metric.Rmse())
    )
  }

  check("fixed weights keep the values that they are given") {
    val data = points(batchSize = 5)
    val first = Map("fc_bias" -> floats(7), "fc_weight" -> Tensor.zeros(Shape(1, 1)))
    val trainer = Trainer(line, data, sgd, weights = first, fixed = Seq("fc_bias"))
    assert(trainer.trainEpoch(data).isEmpty)
    assertValues(weightsOf(trainer)("fc_bias"), 7)
    assertValues(weightsOf(trainer)("fc_weight"), 0.4)
  }

  checkInFolder("a resumed run ends with the bytes of an unbroken one") { folder =>
    def train(name: String, epochs: Long): Seq[Byte] = {
      val (data, prefix) = (points(batchSize = 2, shuffle = true), folder.resolve(name))
      val trainer = Trainer(line, data, Optimizer.Adam(), options = RunOptions(seed = 3))
      val finished = trainer.resume(prefix, data).getOrElse(0L)
      assertEquals(trainer.steps, 3 * finished)
      for (epoch <- finished + 1 to epochs) {
        assert(trainer.trainEpoch(data).isEmpty)
        trainer.save(prefix, epoch, data)
      }
      Files.readAllBytes(folder.resolve(s"$name-000$epochs.params")).toSeq
    }
    val unbroken = train("unbroken", 3)
    assertNotEquals(train("broken", 1), unbroken)
    assertEquals(train("broken", 3), unbroken)
  }

  check("closing a trainer frees all that it made, and so does a refusal to make one") {
    val (network, data) = (line, points(batchSize = 5))
    val before = Mxcore.liveHandles
    Using.resource(Trainer(network, data, sgd, Some(Schedule.Cosine(maxUpdate = 9)))) { trainer =>
      assertEquals(trainer.trainEpoch(data, Metric.Mse()).size, 1)
    }
    assertRefused("fc_bais")(Trainer(network, data, sgd, fixed = Seq("fc_bais")))
    assertEquals(Mxcore.liveHandles, before)
  }
}
