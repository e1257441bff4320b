package org.mxcore.scala

import scala.collection.immutable.{ArraySeq, SeqMap}
import scala.jdk.CollectionConverters._
import scala.jdk.OptionConverters._

import org.{mxcore => jvm}

/** Gives batches, epoch after epoch, to one thread at a time.
  *
  * `for (batch <- data)` and `iterator` cover the rest of the current epoch, and at its end start the next. They only
  * lend each batch, which is closed when the next is taken. To keep batches, take them from `nextBatch()`.
  */
final class DataIterator(val asJava: jvm.DataIterator) extends Resource with IterableOnce[Batch] {
  override def iterator: Iterator[Batch] = asJava.iterator.asScala.map(new Batch(_))

  def foreach[U](use: Batch => U): Unit = iterator.foreach(use)

  /** The next batch, for the caller to close. At the end of the epoch there is none until `reset()`. */
  def nextBatch(): Option[Batch] = asJava.nextBatch().toScala.map(new Batch(_))

  /** Starts the next epoch. If nothing of the current one has been read, that is the one that starts. */
  def reset(): Unit = asJava.reset()

  def position: Position = {
    val place = asJava.position
    Position(place.epoch, place.sample)
  }

  /** Goes to a position, without reading what lies before it. */
  def seek(position: Position): Unit = asJava.seek(new jvm.DataIterator.Position(position.epoch, position.sample))

  def dataTypes: SeqMap[String, TensorType] = types(asJava.dataTypes)
  def labelTypes: SeqMap[String, TensorType] = types(asJava.labelTypes)

  /** How many batches the current epoch has. */
  def batchCount: Long = asJava.batchCount

  /** How many samples there are, in all shards together. */
  def sampleCount: Long = asJava.sampleCount

  /** How many bad records `skipBadRecords` has left out so far. */
  def skipped: Long = asJava.skipped

  /** Empty if they are not known. */
  def classNames: IndexedSeq[String] = Convert.seq(asJava.classNames)

  /** Its preprocessing with all chance taken out, as `Model.withPreprocessing` takes it. */
  def preprocessing: SeqMap[String, String] = Convert.seqMap(asJava.preprocessing)

  private def types(named: java.util.Map[String, jvm.TensorType]): SeqMap[String, TensorType] =
    Convert.seqMap(named).map { case (name, of) => name -> TensorType(of.dtype, Shape.of(of.shape)) }
}

/** Has a function for each kind of iterator. */
object DataIterator extends DataIterators {

  /** An iterator over files, by MXNet's names for it and its options. */
  def create(name: String, options: Iterable[(String, Any)]): DataIterator =
    new DataIterator(jvm.DataIterator.create(name, Convert.options(options)))

  private[scala] def over(
      data: Map[String, Tensor],
      labels: Map[String, Tensor],
      options: Iterable[(String, Any)]
  ): DataIterator =
    new DataIterator(jvm.DataIterator.of(Convert.tensors(data), Convert.labels(labels), Convert.options(options)))
}

/** Named data and labels with one sample in each row. It closes the tensors that it gives out with itself. */
final class Batch(val asJava: jvm.Batch) extends Resource {
  def data: Tensors = new Tensors(asJava.data, needs)
  def labels: Tensors = new Tensors(asJava.labels, needs)

  /** How many rows at the end only fill the batch up. */
  def padding: Long = asJava.padding

  /** The same rows, marked as one rank's own, which a trainer under mpiexec does not split again. */
  def asShard(): Batch = new Batch(asJava.asShard())

  /** The id of each row's sample, if the batch has ids. */
  def ids: Option[IndexedSeq[Long]] = asJava.ids.toScala.map(ArraySeq.unsafeWrapArray(_))
}

object Batch {

  /** Refers to the tensors, without a copy. Labels are paired with outputs in order, so over four need a `SeqMap`. */
  def apply(data: Map[String, Tensor], labels: Map[String, Tensor] = Map.empty, padding: Long = 0): Batch =
    new Batch(jvm.Batch.of(Convert.tensors(data), Convert.labels(labels), padding))
}
