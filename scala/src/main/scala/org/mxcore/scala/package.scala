package org.mxcore

import org.{mxcore => jvm}

/** Trains and serves neural networks. `import org.mxcore.scala._` brings all of it.
  *
  * Whatever holds native memory is a [[Resource]], for `scala.util.Using` or [[scoped]] to close. Each has the object of
  * the Java package that it wraps as `asJava`.
  */
package object scala {

  /** The type of a tensor's elements. */
  type DType = jvm.DType

  object DType {
    val Bool: DType = jvm.DType.BOOL
    val BFloat16: DType = jvm.DType.BFLOAT16
    val Float16: DType = jvm.DType.FLOAT16
    val Float32: DType = jvm.DType.FLOAT32
    val Float64: DType = jvm.DType.FLOAT64
    val Int8: DType = jvm.DType.INT8
    val Int16: DType = jvm.DType.INT16
    val Int32: DType = jvm.DType.INT32
    val Int64: DType = jvm.DType.INT64
    val UInt8: DType = jvm.DType.UINT8
    val UInt16: DType = jvm.DType.UINT16
    val UInt32: DType = jvm.DType.UINT32
    val UInt64: DType = jvm.DType.UINT64
  }

  /** Which of its elements a tensor stores. All others are zero. */
  type Storage = jvm.Storage

  object Storage {
    val Dense: Storage = jvm.Storage.DENSE
    val RowSparse: Storage = jvm.Storage.ROW_SPARSE
    val Csr: Storage = jvm.Storage.CSR
  }

  /** Where tensors are kept and computed. */
  type Device = jvm.Device

  object Device {
    val Cpu: Device = jvm.Device.cpu()

    /** One of NVIDIA's GPUs, counted from 0. */
    def gpu(index: Int = 0): Device = jvm.Device.gpu(index)

    /** All the GPUs that the library can use. If there should be some, using the first tells what is missing. */
    def gpus: Seq[Device] = (0 until jvm.Device.gpuCount()).map(gpu)

    /** The device with a name such as "gpu:1". */
    def apply(name: String): Device = jvm.Device.of(name)
  }

  /** A fault that the library reports. The message names the file, node or argument, and the cause. */
  type MxException = jvm.MxException

  object MxException {
    type BadFile = jvm.MxException.BadFile
    type DeviceFault = jvm.MxException.DeviceFault
    type Internal = jvm.MxException.Internal
    type InvalidArgument = jvm.MxException.InvalidArgument
    type Io = jvm.MxException.Io
    type Linkage = jvm.MxException.Linkage
    type OutOfMemory = jvm.MxException.OutOfMemory
    type Unsupported = jvm.MxException.Unsupported
  }

  /** The contents of one record of an image data set: labels, ids and an encoded image. */
  type ImageRecord = jvm.ImageRecord

  object ImageRecord {
    def apply(id: Long, label: Float, image: Array[Byte]): ImageRecord = jvm.ImageRecord.of(id, label, image)
    def apply(id: Long, labels: Seq[Float], image: Array[Byte]): ImageRecord =
      jvm.ImageRecord.of(id, labels.toArray, image)
    def unpack(record: Array[Byte]): ImageRecord = jvm.ImageRecord.unpack(record)
  }

  /** One step of one plan, over all the calls that a [[Profiler]] recorded. */
  type ProfiledStep = jvm.ProfiledStep

  /** Runs `body`, and closes every resource that it made on this thread except those in its result.
    *
    * {{{
    * val normalised = scoped((image - mean) / deviation) // the difference is freed at once
    * }}}
    *
    * The result may be a resource, or any nest of tuples, case classes, arrays and strict collections of them.
    */
  def scoped[A](body: => A): A = Resource.scoped(body)

  implicit final class DoubleOperand(protected val scalar: Double) extends ScalarOperand
  implicit final class IntOperand(value: Int) extends ScalarOperand {
    protected def scalar: Double = value.toDouble
  }
}
