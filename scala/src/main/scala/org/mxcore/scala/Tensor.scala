package org.mxcore.scala

import java.nio.ByteBuffer

import scala.annotation.implicitNotFound
import scala.jdk.CollectionConverters._
import scala.util.Using

import org.{mxcore => jvm}

/** Row-major elements on a device. Its dtype, shape and device never change. Views refer to the same elements, which
  * live until the last is closed. Threads may share a tensor, but must not read elements that another is writing.
  */
final class Tensor private[scala] (val asJava: jvm.Tensor, owners: List[jvm.Resource])
    extends Resource
    with Arithmetic[Tensor] {

  def this(tensor: jvm.Tensor) = this(tensor, Nil)

  def dtype: DType = asJava.dtype
  def shape: Shape = Shape.of(asJava.shape)
  def device: Device = asJava.device
  def storage: Storage = asJava.storage

  /** A copy of what a sparse tensor stores. */
  def values(): Tensor = new Tensor(asJava.values())

  /** A copy of a row-sparse tensor's row ids, or a CSR tensor's columns. */
  def indices(): Tensor = new Tensor(asJava.indices())

  /** A copy of where each row of a CSR tensor begins among its values, and where the last ends. */
  def indptr(): Tensor = new Tensor(asJava.indptr())

  /** A copy of the elements, converted: `toArray[Float]`. */
  def toArray[A](implicit element: Element[A]): Array[A] = element.read(asJava)

  /** Sets all the elements, converting them. */
  def :=[A](values: Array[A])(implicit element: Element[A]): Unit = element.write(asJava, values)

  /** Sets all the elements from a tensor of the same shape, on any device. */
  def :=(source: Tensor): Unit = asJava.set(source.asJava)

  /** A view of the same elements with another shape. */
  def reshape(shape: Shape): Tensor = new Tensor(asJava.reshape(shape.asJava))

  /** A view of some rows, along the first axis. */
  def rows(from: Long, until: Long): Tensor = new Tensor(asJava.rows(from, until))

  /** A view of all of it, which stays open when this tensor, or the list or batch that owns it, is closed. */
  def share(): Tensor = new Tensor(asJava.share())

  /** A tensor with its own copy of the elements. */
  def copy(): Tensor = new Tensor(asJava.copy())

  /** A copy with another dtype. */
  def to(dtype: DType): Tensor = new Tensor(asJava.to(dtype))

  /** A copy on a device. */
  def to(device: Device): Tensor = new Tensor(asJava.to(device))

  /** A copy in another storage. */
  def to(storage: Storage): Tensor = new Tensor(asJava.to(storage))

  override def toString: String = asJava.toString

  private[scala] override def needs: List[jvm.Resource] = asJava :: owners

  private[scala] def operate(operator: String, others: Seq[Tensor], options: (String, Any)*): Tensor =
    Tensor.result(operator, this +: others, options, RunOptions())
}

/** Makes tensors, and has every operator as a function that computes at once. */
object Tensor extends TensorOperators {

  /** A copy of the values, whose type gives the dtype. */
  def apply[A](values: Array[A], shape: Shape)(implicit element: Element[A]): Tensor =
    new Tensor(element.create(values, shape.asJava))

  /** A tensor of one axis. */
  def apply[A: Element](values: Array[A]): Tensor = apply(values, Shape(values.length.toLong))

  def zeros(
      shape: Shape,
      dtype: DType = DType.Float32,
      device: Device = Device.Cpu,
      storage: Storage = Storage.Dense
  ): Tensor =
    new Tensor(jvm.Tensor.zeros(storage, dtype, shape.asJava, device))

  /** Zeros, but for a copy of each row of `values` at its id in `indices`. */
  def rowSparse(values: Tensor, indices: Tensor, shape: Shape): Tensor =
    new Tensor(jvm.Tensor.rowSparse(values.asJava, indices.asJava, shape.asJava))

  /** A matrix whose row r has copies of the values from indptr(r) until indptr(r + 1), in the columns of `indices`. */
  def csr(values: Tensor, indices: Tensor, indptr: Tensor, shape: Shape): Tensor =
    new Tensor(jvm.Tensor.csr(values.asJava, indices.asJava, indptr.asJava, shape.asJava))

  /** A tensor over a writable direct buffer in native byte order, without a copy. */
  def wrap(elements: ByteBuffer, shape: Shape, dtype: DType = DType.Float32): Tensor =
    new Tensor(jvm.Tensor.wrap(elements, dtype, shape.asJava))

  /** Runs an operator by the name that files have for it. */
  def invoke(
      operator: String,
      inputs: Seq[Tensor],
      attributes: Iterable[(String, Any)] = Nil,
      options: RunOptions = RunOptions()
  ): Tensors =
    new Tensors(jvm.Tensors.invoke(operator, inputs.map(_.asJava).asJava, Convert.options(attributes), options.asJava))

  private[scala] def result(
      operator: String,
      inputs: Seq[Tensor],
      attributes: Iterable[(String, Any)],
      options: RunOptions
  ): Tensor = Using.resource(invoke(operator, inputs, attributes, options)) { outputs =>
    require(outputs.asJava.size == 1, s"$operator has ${outputs.asJava.size} outputs; use Tensor.invoke")
    new Tensor(outputs.asJava.share(0))
  }
}

/** A type whose arrays tensors are made from and read into. */
@implicitNotFound("tensors convert to and from arrays of Float, Double, Int or Long, not ${A}")
final class Element[A] private (
    private[scala] val create: (Array[A], jvm.Shape) => jvm.Tensor,
    private[scala] val read: jvm.Tensor => Array[A],
    private[scala] val write: (jvm.Tensor, Array[A]) => Unit
)

object Element {
  implicit val float: Element[Float] = new Element[Float](jvm.Tensor.of(_, _), _.toFloatArray, _.set(_))
  implicit val double: Element[Double] = new Element[Double](jvm.Tensor.of(_, _), _.toDoubleArray, _.set(_))
  implicit val int: Element[Int] = new Element[Int](jvm.Tensor.of(_, _), _.toIntArray, _.set(_))
  implicit val long: Element[Long] = new Element[Long](jvm.Tensor.of(_, _), _.toLongArray, _.set(_))
}
