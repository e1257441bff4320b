package org.mxcore.scala

import java.nio.file.Path
import java.{util => ju}

import scala.concurrent.duration.FiniteDuration
import scala.jdk.CollectionConverters._
import scala.jdk.DurationConverters._

import org.{mxcore => jvm}

/** Dense or row-sparse tensors by key, which devices and the ranks of an MPI job keep in step. One thread at a time may
  * use it.
  *
  * Tensors come as a `Map` or as any other pairs, where a key may occur once for each device. A key is a string, or an
  * integer that stands for its digits. In a distributed store all ranks make the same calls in the same order, with the
  * same keys and shapes. Pulls and saves are each rank's own affair, and so are the pushes of "dist_async".
  */
final class KVStore(val asJava: jvm.KVStore) extends Resource {
  import KVStore.Keyed

  /** Its type as it was given, in lower case. */
  def kind: String = asJava.`type`

  def rank: Int = asJava.rank

  def numWorkers: Int = asJava.numWorkers

  /** Stores a copy of rank 0's value under each key, which must be new. */
  def init(values: Keyed): Unit = asJava.init(single(values))

  /** The same for keys that exist. No optimizer sees it. */
  def assign(values: Keyed): Unit = asJava.assign(single(values))

  /** An init, and then a pull of those keys. */
  def broadcast(values: Keyed, outs: Keyed): Unit = asJava.broadcast(single(values), several(outs))

  /** Gives each key the sum of its values, which in a synchronous store covers all ranks. That is a gradient for the
    * optimizer, or if there is none replaces the stored value.
    */
  def push(values: Keyed): Unit = asJava.push(several(values))

  /** Copies the stored values into tensors of any device, dtype and storage. */
  def pull(outs: Keyed): Unit = asJava.pull(several(outs))

  /** A push and then a pull. With no optimizer, and the values for `outs`, that is an all-reduce. */
  def pushPull(values: Keyed, outs: Keyed): Unit = asJava.pushPull(several(values), several(outs))

  /** Makes each of the row-sparse `outs` store just these rows, which may be in any order and repeated. */
  def rowSparsePull(outs: Keyed, rowIds: Tensor): Unit = several(outs).forEach(asJava.rowSparsePull(_, rowIds.asJava))

  /** Returns when every rank has called it, and so when all their earlier pushes have been applied. */
  def barrier(): Unit = asJava.barrier()

  /** Pushes go through the updater from now on, with the keys as its names; with `None` they replace values again. */
  def setUpdater(updater: Option[Updater]): Unit = asJava.setOptimizer(updater.map(_.asJava).orNull)

  /** The same with an updater of the store's own. */
  def setOptimizer(optimizer: Optimizer, schedule: Option[Schedule] = None): Unit =
    scoped(setUpdater(Some(Updater(optimizer, schedule))))

  /** Writes the optimizer's state for all keys. Any one rank may call it. */
  def saveOptimizerStates(file: Path): Unit = asJava.saveOptimizerStates(file)

  /** Replaces that state by a file's. All ranks call it, and only rank 0 reads the file. */
  def loadOptimizerStates(file: Path): Unit = asJava.loadOptimizerStates(file)

  /** Sets the form in which later pushes travel: "none", "bfloat16", or "2bit" in steps of `threshold`. */
  def setGradientCompression(kind: String, threshold: Double = 0.5): Unit =
    asJava.setGradientCompression(Convert.options(Seq("type" -> kind, "threshold" -> threshold)))

  /** The first tensor of each key. */
  private def single(pairs: Keyed): ju.Map[Any, jvm.Tensor] =
    pairs.toSeq.distinctBy(_._1).map { case (key, tensor) => key -> tensor.asJava }.toMap[Any, jvm.Tensor].asJava

  private def several(pairs: Keyed): ju.List[ju.Map[Any, jvm.Tensor]] =
    pairs.toSeq.map(pair => single(Seq(pair))).asJava
}

object KVStore {

  /** Tensors with their keys. */
  type Keyed = Iterable[(Any, Tensor)]

  /** A store of the type "local", "device", "nccl", "dist_sync" or "dist_async". The last three join MPI's ranks.
    * `timeout` is the time of silence after which a rank counts as dead.
    */
  def apply(kind: String = "local", timeout: Option[FiniteDuration] = None): KVStore =
    new KVStore(timeout.fold(jvm.KVStore.create(kind))(time => jvm.KVStore.create(kind, time.toJava)))
}
