package org.mxcore.scala

import java.nio.file.{Files, Path}
import java.util.Comparator

import scala.util.Using

import org.mxcore.Mxcore

/** Runs each test in a scope, and fails it if a native object outlives that. */
abstract class LeakFreeSuite extends munit.FunSuite {
  def check(name: String)(body: => Unit)(implicit location: munit.Location): Unit = test(name) {
    val before = Mxcore.liveHandles
    scoped(body)
    assertEquals(Mxcore.liveHandles, before, "live handles")
  }

  def checkInFolder(name: String)(body: Path => Unit)(implicit location: munit.Location): Unit = check(name) {
    val folder = Files.createTempDirectory("mxcore 模型 🙂 ")
    try body(folder)
    finally Using.resource(Files.walk(folder))(_.sorted(Comparator.reverseOrder[Path]).forEach(Files.delete(_)))
  }

  def assertValues(tensor: Tensor, expected: Double*)(implicit location: munit.Location): Unit = {
    val values = tensor.toArray[Double].toSeq
    assertEquals(values.length, expected.length)
    values.zip(expected).foreach { case (value, wanted) => assertEqualsDouble(value, wanted, 1e-6, values) }
  }

  def assertRefused(mentioning: String)(body: => Any)(implicit location: munit.Location): Unit = {
    val message = intercept[MxException.InvalidArgument](body).getMessage
    assert(message.contains(mentioning), message)
  }

  def floats(values: Float*): Tensor = Tensor(values.toArray)
}
