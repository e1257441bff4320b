package org.mxcore.scala

import scala.collection.immutable.ArraySeq

import org.{mxcore => jvm}

/** The extents of a tensor's axes, outermost first. An extent of -1 is left to inference. */
final case class Shape(extents: Long*) {
  val asJava: jvm.Shape = jvm.Shape.of(extents: _*)

  def rank: Int = extents.length

  /** The extent of an axis. A negative axis counts from the end. */
  def apply(axis: Int): Long = asJava.get(axis)

  /** The number of elements. */
  def size: Long = asJava.size

  override def toString: String = extents.mkString("Shape(", ", ", ")")
}

object Shape {
  private[scala] def of(shape: jvm.Shape): Shape = Shape(ArraySeq.unsafeWrapArray(shape.toArray): _*)
}

/** All that is fixed about a tensor but its device. */
final case class TensorType(dtype: DType, shape: Shape)

/** What inference has worked out. A variable whose rank stays unknown is left out, and such an output is `None`. */
final case class InferredShapes(variables: Map[String, Shape], outputs: Seq[Option[Shape]])

/** Where and how a predictor, an executor, a trainer or one operator computes.
  *
  * @param threads the most that it uses; 0 stands for `MXCORE_THREADS`, or else all processors
  * @param seed all that its random numbers are drawn from
  * @param precision in what a float32 graph's convolutions, products, RNNs and the activations between them are computed
  * @param settings other options by the library's names for them, such as "deterministic", "tf32" or "max_pixels"
  */
final case class RunOptions(
    device: Device = Device.Cpu,
    threads: Int = 0,
    seed: Long = 0,
    precision: DType = DType.Float32,
    settings: Map[String, String] = Map.empty
) {
  def asJava: jvm.RunOptions = {
    val named = jvm.RunOptions.defaults.withDevice(device).withThreads(threads).withSeed(seed).withPrecision(precision)
    settings.foldLeft(named) { case (options, (key, value)) => options.withOption(key, value) }
  }
}

/** One of the likeliest classes of an image.
  *
  * @param name the class's name, or its number as text if the model has no names
  * @param score its probability
  */
final case class Prediction(label: Int, name: String, score: Float)

/** A place in a stream of samples: the epoch, from 0, and how many of its samples have been given out. */
final case class Position(epoch: Long, sample: Long)
