package org.mxcore.scala

import java.io.{ByteArrayInputStream, ByteArrayOutputStream, ObjectInputStream, ObjectOutputStream}
import java.nio.file.Files
import java.util.concurrent.Executors

import scala.concurrent.duration._
import scala.concurrent.{Await, ExecutionContext, Future}
import scala.util.Using

class ServingSuite extends LeakFreeSuite {
  private val colours = Vector("red", "green", "blue")

  /** Its scores are the softmax of an image's mean red, green and blue, from 0 to 1. */
  private def colourModel = {
    val means = Symbol.mean(Symbol.variable("data"), axis = Some(Seq(2, 3)))
    Model(Symbol.softmax(means * Symbol.variable("gain", "__shape__" -> Shape(1))), Map("gain" -> floats(1)))
      .withPreprocessing("data_shape" -> Seq(3, 2, 2), "scale" -> 1.0 / 255)
      .withClassNames(colours)
  }

  private def picture(red: Int, green: Int, blue: Int) =
    Images.encodePng(Tensor(Array.fill(6)(Array(red, green, blue)).flatten, Shape(2, 3, 3)).to(DType.UInt8))

  checkInFolder("mxnet#19591: a model is saved, and classifies a file, under spaces, Chinese and an emoji") { folder =>
    colourModel.save(folder.resolve("colours"), epoch = 2)
    val file = Files.write(folder.resolve("blue.png"), picture(0, 51, 255))
    val best = Model.load(folder.resolve("colours"), epoch = Some(2)).predictor().classify(file, top = 2)
    assertEquals(best.map { case Prediction(label, name, _) => label -> name }, Seq(2 -> "blue", 1 -> "green"))
    assertEqualsDouble(best.head.score.toDouble, math.E / (1 + math.exp(0.2) + math.E), 1e-6)
  }

  check("a profiler counts the calls of each step") {
    val predictor = colourModel.predictor()
    val input = Tensor.zeros(Shape(1, 3, 2, 2))
    val profiler = Profiler()
    Seq.fill(2)(predictor.run(input)).foreach(_.close())
    assertEquals(profiler.steps.filter(_.phase == "forward").map(_.calls).distinct, Seq(2L))
    assert(profiler.table(by = "phase").contains("forward"))
  }

  check("an SSD becomes a detector") {
    val targets =
      Symbol.node("MultiBoxTarget", Seq("anchors", "label", "data").map(name => Some(Symbol.variable(name))))
    val weights = Map("anchors" -> Tensor(Array(0f, 0f, 1f, 1f), Shape(1, 1, 4)), "shift" -> Tensor.zeros(Shape(1, 4)))
    val detector = Model(Symbol.variable("shift") - targets(0), weights).asDetector("threshold" -> 0.4)
    assertValues(detector.predictor().run(Tensor.zeros(Shape(1, 2, 1))), 0, 0.5, 0, 0, 1, 1)
  }

  check("a predictor takes tensors, named tensors and arrays alike") {
    val model = colourModel
    val predictor = model.predictor(RunOptions(threads = 1))
    val input = model.preprocess(Seq(picture(255, 0, 0)))
    val expected = Seq(math.E, 1, 1).map(_ / (math.E + 2))
    assertValues(predictor.run(input), expected: _*)
    assertValues(predictor.run(Map("data" -> input)).head, expected: _*)
    assertValues(Tensor(predictor.run(input.toArray[Float], input.shape)), expected: _*)
  }

  check("serialization keeps the weights, the preprocessing and the class names") {
    val bytes = new ByteArrayOutputStream
    Using.resource(new ObjectOutputStream(bytes))(_.writeObject(colourModel))
    val model = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray)).readObject().asInstanceOf[Model]
    val best = model.predictor().classifyAll(Seq(picture(9, 0, 0), picture(0, 9, 0)), top = 1)
    assertEquals(best.flatten.map(_.name), Seq("red", "green"))
  }

  check("a server lowers the pixel limit") {
    val pool = colourModel.pool(options = RunOptions(settings = Map("max_pixels" -> "5")))
    val refusals = Seq(
      intercept[org.mxcore.MxException](pool.classify(picture(9, 0, 0), top = 1)),
      intercept[org.mxcore.MxException](Images.decode(picture(9, 0, 0), maxPixels = 5))
    )
    assertEquals(refusals.count(_.getMessage.contains("limit of 5 pixels")), 2)
  }

  check("mxnet#4354, ort#19125: neither a wrong input nor closing in any order or twice does harm") {
    val model = colourModel
    val predictor = model.predictor()
    val input = Tensor.zeros(Shape(1, 3, 2, 2))
    Seq.fill(2)(model).foreach(_.close())
    assertRefused("data")(predictor.run(Tensor.zeros(Shape(3))))
    assertValues(predictor.run(input), Seq.fill(3)(1.0 / 3): _*)
    Seq.fill(2)(predictor).foreach(_.close())
    assert(intercept[IllegalStateException](predictor.run(input)).getMessage.contains("closed"))
  }

  check("mxnet#11458: a pool serves futures on many threads") {
    val pool = colourModel.pool(size = 2)
    val pictures = Vector(picture(200, 0, 0), picture(0, 200, 0), picture(0, 0, 200))
    val threads = Executors.newFixedThreadPool(50)
    implicit val context: ExecutionContext = ExecutionContext.fromExecutor(threads)
    val requests = (0 until 300).toVector
    val names = Future.traverse(requests)(index => Future(pool.classify(pictures(index % 3), top = 1).head.name))
    try assertEquals(Await.result(names, 20.seconds), requests.map(index => colours(index % 3)))
    finally threads.shutdown()
  }

  checkInFolder("records are written, read in order and by key, and batched") { folder =>
    val (file, index) = (folder.resolve("a.rec"), folder.resolve("a.idx"))
    RecordWriter.writing(file, Some(index)) { writer =>
      for (id <- 5L to 7L) writer.write(id, ImageRecord(id, label = id * 2f, picture(id.toInt, 0, 9)).pack())
    }
    val reader = RecordReader(file)
    assertEquals(reader.map(ImageRecord.unpack(_).id).toList, List(5L, 6L, 7L))
    assertEquals(reader.index(index).keys.toList, List("5", "6", "7"))
    assertEquals(reader.index(index).get(8), None)
    val image = Images.decode(ImageRecord.unpack(reader.index(index).get(6).get).image)
    assertEquals((image.shape, image.toArray[Int].take(3).toSeq), (Shape(2, 3, 3), Seq(6, 0, 9)))

    val batch = DataIterator.imageRecord(file, dataShape = Seq(3, 1, 1), batchSize = 3, meanB = 4).nextBatch().get
    assertValues(batch.data.head, 5, 0, 5, 6, 0, 5, 7, 0, 5)
    assertValues(batch.labels.head, 10, 12, 14)
    assertEquals(batch.ids, Some(Vector(5L, 6L, 7L)))
  }

  checkInFolder("a writer whose body throws leaves the old file") { folder =>
    val file = Files.writeString(folder.resolve("a.rec"), "old")
    assertRefused("negative")(RecordWriter.writing(file) { writer =>
      writer.write(Array[Byte](1))
      Shape(-2)
    })
    assertEquals(Files.readString(file), "old")
  }
}
