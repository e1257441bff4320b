package org.mxcore.scala

import java.nio.{ByteBuffer, ByteOrder}

import scala.util.Using

import org.mxcore.Mxcore

class TensorSuite extends LeakFreeSuite {
  private def matrix = floats(1, 2, 3, 4, 5, 6).reshape(Shape(2, 3))

  check("the type of an array gives the dtype, and reading converts") {
    assertEquals(Tensor(Array(1.5f)).dtype, DType.Float32)
    assertEquals(Tensor(Array(1.5)).dtype, DType.Float64)
    assertEquals(Tensor(Array(1)).dtype, DType.Int32)
    assertEquals(Tensor(Array(Long.MaxValue)).toArray[Long].toSeq, Seq(Long.MaxValue))
    assertEquals(matrix.to(DType.UInt8).toArray[Int].toSeq, Seq(1, 2, 3, 4, 5, 6))
  }

  check("sparse tensors are made from parts, convert, and stay sparse in a sum") {
    val rows = Tensor.rowSparse(floats(5, 7), Tensor(Array(3L, 1L)), Shape(4))
    val twice = rows + rows
    assertEquals(twice.storage, Storage.RowSparse)
    assertEquals(twice.indices().toArray[Long].toSeq, Seq(1L, 3L))
    assertEquals(twice.values().toArray[Int].toSeq, Seq(14, 10))
    val csr = Tensor.csr(floats(9), Tensor(Array(1)), Tensor(Array(0, 0, 1)), Shape(2, 2))
    assertEquals(csr.toArray[Int].toSeq, Seq(0, 0, 0, 9))
    assertEquals(matrix.to(Storage.Csr).indptr().toArray[Int].toSeq, Seq(0, 3, 6))
    assertEquals(Tensor.zeros(Shape(2, 2), storage = Storage.Csr).values().shape, Shape(0))
  }

  check("shapes are values") {
    assertEquals(matrix.shape, Shape(2, 3))
    assertEquals((matrix.shape(-1), matrix.shape.size), (3L, 6L))
    assertEquals(Some(matrix.shape).collect { case Shape(rows, _) => rows }, Some(2L))
  }

  check("every sign computes what it says, with a tensor or a number on either side") {
    val x = floats(1, 2, 8)
    val y = floats(4, 2, 3)
    val table = Seq[(Tensor, Tensor, Seq[Double], Seq[Double])](
      (x + y, x + 2, Seq(5, 4, 11), Seq(3, 4, 10)),
      (x - y, x - 2, Seq(-3, 0, 5), Seq(-1, 0, 6)),
      (x * y, x * 2, Seq(4, 4, 24), Seq(2, 4, 16)),
      (x / y, x / 2, Seq(0.25, 1, 8.0 / 3), Seq(0.5, 1, 4)),
      (x % y, x % 3, Seq(1, 0, 2), Seq(1, 2, 2)),
      (x.pow(y), x.pow(2), Seq(1, 4, 512), Seq(1, 4, 64)),
      (x < y, x < 2, Seq(1, 0, 0), Seq(1, 0, 0)),
      (x <= y, x <= 2, Seq(1, 1, 0), Seq(1, 1, 0)),
      (x > y, x > 2, Seq(0, 0, 1), Seq(0, 0, 1)),
      (x >= y, x >= 2, Seq(0, 1, 1), Seq(0, 1, 1)),
      (x === y, x === 2, Seq(0, 1, 0), Seq(0, 1, 0)),
      (x =!= y, x =!= 2, Seq(1, 0, 1), Seq(1, 0, 1)),
      (1 + x, 0.5 * x, Seq(2, 3, 9), Seq(0.5, 1, 4)),
      (1 - x, 4.0 / x, Seq(0, -1, -7), Seq(4, 2, 0.5)),
      (11 % x, -x, Seq(0, 1, 3), Seq(-1, -2, -8))
    )
    for ((first, second, firstValues, secondValues) <- table) {
      assertValues(first, firstValues: _*)
      assertValues(second, secondValues: _*)
    }
  }

  check("arithmetic broadcasts, and takes very small and very large numbers") {
    assertValues(matrix + floats(10, 20, 30), 11, 22, 33, 14, 25, 36)
    assertValues(Tensor(Array(1.0)) * 1e-20 * 1e20, 1)
    assertValues(floats(1) < Double.PositiveInfinity, 1)
  }

  check("operators take named and default arguments") {
    assertValues(Tensor.sum(matrix), 21)
    assertValues(Tensor.sum(matrix, axis = Some(Seq(1))), 6, 15)
    assertValues(Tensor.dot(matrix, matrix, transposeB = true), 14, 32, 32, 77)
    assertValues(Tensor.clip(matrix, aMin = 2, aMax = 4), 2, 2, 3, 4, 4, 4)
    assertValues(Tensor.slice(matrix, begin = Seq(None, Some(1)), end = Seq(Some(1), None)), 2, 3)
    assertValues(Tensor.sliceAxis(matrix, axis = 1, begin = 2, end = None), 3, 6)
    assertValues(Tensor.concat(Seq(floats(1), floats(2, 3)), dim = 0), 1, 2, 3)
    assertEquals(Tensor.cast(matrix, DType.Float16).dtype, DType.Float16)
    assertEquals(
      Tensor.split(matrix, numOutputs = 3).map(_.toArray[Int].toSeq),
      Vector(Seq(1, 4), Seq(2, 5), Seq(3, 6))
    )
  }

  check("a bias is added if there is one") {
    val weight = floats(1, 0, 1).reshape(Shape(1, 3))
    assertValues(Tensor.fullyConnected(matrix, weight, numHidden = 1), 4, 10)
    assertValues(Tensor.fullyConnected(matrix, weight, numHidden = 1, bias = Some(floats(0.5f))), 4.5, 10.5)
  }

  check("lengths are read if there are any") {
    assertValues(Tensor.sequenceLast(matrix), 4, 5, 6)
    assertValues(Tensor.sequenceLast(matrix, Some(floats(1, 2, 1)), useSequenceLength = true), 1, 5, 3)
  }

  check("no output is lost") {
    assertEquals(Tensor.moments(floats(1, 5)).map(_.toArray[Int].toSeq), Vector(Seq(3), Seq(4)))
    val one = floats(1).reshape(Shape(1, 1, 1))
    val outputs = Tensor.rnn(one, floats(2, 3, 4, 5), one, 1, 1, "rnn_relu", stateOutputs = true)
    assertEquals(outputs.map(_.toArray[Int].toSeq), Vector(Seq(14), Seq(14)))
    assert(intercept[IllegalArgumentException](Tensor.topk(matrix, retTyp = "both")).getMessage.contains("2 outputs"))
  }

  check("operators make tensors, and random ones follow the seed") {
    def drawn(seed: Long) = Tensor.randomUniform(Shape(8), options = RunOptions(seed = seed)).toArray[Float].toSeq
    assertValues(Tensor.full(Shape(2), value = 7), 7, 7)
    assertValues(Tensor.arange(start = 1, stop = Some(4)), 1, 2, 3)
    assertEquals(drawn(1), drawn(1))
    assertNotEquals(drawn(1), drawn(2))
  }

  check("views and wrapped buffers share their elements, and copies do not") {
    val buffer = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder)
    val tensor = Tensor.wrap(buffer, Shape(2))
    val copy = tensor.copy()
    tensor.rows(1, 2) := Array(7)
    assertEquals(buffer.getFloat(4), 7f)
    assertValues(copy, 0, 0)
    copy := tensor
    assertValues(copy, 0, 7)
  }

  check("a fault has the library's message") {
    assertRefused("float32[2]")(matrix + floats(1, 2))
    assertRefused("relu")(Tensor.activation(matrix, actType = "rleu"))
  }

  check("Using closes, a second close does nothing, and later use throws") {
    val tensor = floats(1)
    Using.resource(tensor)(assertValues(_, 1))
    tensor.close()
    assert(intercept[IllegalStateException](tensor + 1).getMessage.contains("closed"))
  }

  check("scoped frees all but its result, wherever in the result that is") {
    val x = floats(1, 2)
    val before = Mxcore.liveHandles
    val (first, more) = scoped(((x + 1) * 2, Map("rest" -> List(Some(x - 1 - 1)))))
    assertEquals(Mxcore.liveHandles, before + 2)
    assertValues(first, 4, 6)
    assertValues(more("rest").head.get, -1, 0)
    assertValues(scoped(Tensor.split(x + 0, numOutputs = 2, axis = 0).last), 2)
  }

  check("scoped frees everything if its body throws") {
    val before = Mxcore.liveHandles
    assertRefused("float32[3]")(scoped(floats(1, 2) * 2 + floats(1, 2, 3)))
    assertEquals(Mxcore.liveHandles, before)
  }

  checkInFolder("tensors are saved and loaded by name") { folder =>
    Tensors.save(folder.resolve("a.params"), Map("a" -> floats(1), "b" -> matrix))
    val loaded = Tensors.load(folder.resolve("a.params"))
    assertEquals(
      loaded.byName.toSeq.map { case (name, each) => name -> each.shape },
      Seq("a" -> Shape(1), "b" -> Shape(2, 3))
    )
    assertValues(loaded("a"), 1)
  }
}
