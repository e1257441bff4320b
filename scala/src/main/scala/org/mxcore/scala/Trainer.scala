package org.mxcore.scala

import java.nio.file.Path

import scala.collection.immutable.SeqMap
import scala.concurrent.duration.{Duration, FiniteDuration}
import scala.jdk.CollectionConverters._
import scala.jdk.DurationConverters._
import scala.jdk.OptionConverters._

import org.{mxcore => jvm}

/** A graph that ends in losses, with its weights and its optimizer. One thread at a time may use it. The weights after
  * any step are a function of the seed, the options and the batches, whether or not the run was resumed on the way.
  *
  * Under mpiexec every rank makes the same calls with the same data, and takes its own rows of each batch. Metrics
  * cover all ranks, and rank 0 alone reads and writes checkpoints.
  *
  * @param updater its optimizer, which may be changed between steps and is closed with it
  */
final class Trainer private (val asJava: jvm.Trainer, val updater: Updater) extends Resource {

  /** Trains on the rest of the current epoch, and leaves the data at the start of the next. It calls `saveIfDue`
    * after each step, and returns early if that says to stop.
    */
  def trainEpoch(data: DataIterator, metrics: Metric*): SeqMap[Metric, Double] =
    measure(metrics)(asJava.trainEpoch(data.asJava, _: _*))

  /** The metrics over one whole epoch, as in inference. It has no effect on training. */
  def evaluate(data: DataIterator, metrics: Metric*): SeqMap[Metric, Double] =
    measure(metrics)(asJava.evaluate(data.asJava, _: _*))

  /** Trains on one batch, of any size, and adds it to the meters. */
  def step(batch: Batch, meters: Meter*): Unit = asJava.step(batch.asJava, meters.map(_.asJava): _*)

  /** Runs one batch as in inference, and adds it to the meters. */
  def evaluate(batch: Batch, meters: Meter*): Unit = asJava.evaluate(batch.asJava, meters.map(_.asJava): _*)

  /** This process's number among those that train together, from 0. */
  def rank: Int = asJava.rank

  /** The present factor on the loss, which is 1 unless the precision is float16. */
  def lossScale: Double = asJava.lossScale

  /** How many processes train together. */
  def numWorkers: Int = asJava.numWorkers

  /** Makes `saveIfDue` save every so many steps and so often, and every save leave only the last `keep` checkpoints.
    * Zero turns each off.
    */
  def planCheckpoints(
      prefix: Path,
      everySteps: Long = 0,
      interval: FiniteDuration = Duration.Zero,
      keep: Int = 0
  ): Unit =
    asJava.planCheckpoints(new jvm.CheckpointPlan(prefix, everySteps, interval.toJava, keep))

  /** Asks all ranks to save and stop at one step. Any thread may call it at any time. */
  def requestStop(): Unit = asJava.requestStop()

  /** Saves under the number of the step if the plan or a request to stop calls for that, and says whether to stop. */
  def saveIfDue(data: DataIterator): Boolean = asJava.saveIfDue(data.asJava)

  /** The same for batches that come from no iterator. */
  def saveIfDue(): Boolean = asJava.saveIfDue(null)

  /** Whether the last `trainEpoch` ended because some rank had called `requestStop`. */
  def stopped: Boolean = asJava.stopped

  /** Copies of the outputs of this rank's rows in the last step or evaluation. */
  def outputs(): Tensors = new Tensors(asJava.outputs())

  /** How many steps have been taken, those before a resume included. */
  def steps: Long = asJava.steps

  /** A snapshot of the present weights. */
  def model(): Model = new Model(asJava.model())

  /** Writes the checkpoint PREFIX-NNNN, at any point of an epoch, with the position of the training data. A save that
    * fails or is killed leaves every whole checkpoint whole.
    */
  def save(prefix: Path, number: Long, data: DataIterator): Unit = asJava.save(prefix, number, data.asJava)

  /** The same for batches that come from no iterator. */
  def save(prefix: Path, number: Long): Unit = asJava.save(prefix, number, null)

  /** Restores the last whole checkpoint and the data's position, and gives its number; `None` if there is none yet. */
  def resume(prefix: Path, data: DataIterator): Option[Long] = asJava.resume(prefix, data.asJava).toScala

  /** The same for batches that come from no iterator. */
  def resume(prefix: Path): Option[Long] = asJava.resume(prefix, null).toScala

  /** Restores the checkpoint with a number. */
  def resume(prefix: Path, number: Long, data: DataIterator): Unit = asJava.resume(prefix, number, data.asJava)

  override def close(): Unit = needs.foreach(_.close())

  private[scala] override def needs: List[jvm.Resource] = List(asJava, updater.asJava)

  private def measure(metrics: Seq[Metric])(run: Seq[jvm.Metric] => Unit): SeqMap[Metric, Double] = scoped {
    val meters = metrics.map(Meter(_).asJava)
    run(meters)
    SeqMap.from(metrics.zip(meters.map(_.value)))
  }
}

object Trainer {

  /** Makes a trainer, which gives its optimizer the mean gradient of each batch.
    *
    * @param data only describes the inputs; every other argument of the graph is a parameter
    * @param schedule takes the place of the optimizer's `learningRate`
    * @param weights first values, which are copied; names that the graph lacks are passed over
    * @param initializer fills what `weights` lacks; Xavier if neither is given
    * @param fixed the parameters that are not trained
    * @param preprocessingOf the iterator whose preprocessing and class names the models get; by default `data`
    * @param devices those over which each batch and the threads are split, in place of the one in `options`
    * @param accumulate in how many pieces, one after another, a device runs its rows
    * @param settings other options by the library's names for them, such as "kvstore", "compression" or "timeout"
    */
  def apply(
      symbol: Symbol,
      data: DataIterator,
      optimizer: Optimizer,
      schedule: Option[Schedule] = None,
      weights: Map[String, Tensor] = Map.empty,
      initializer: Option[Initializer] = None,
      fixed: Seq[String] = Nil,
      preprocessingOf: Option[DataIterator] = None,
      options: RunOptions = RunOptions(),
      devices: Seq[Device] = Nil,
      accumulate: Int = 1,
      settings: Map[String, String] = Map.empty
  ): Trainer = scoped {
    val updater = Updater(optimizer, schedule)
    val builder = jvm.Trainer.builder(symbol.asJava, updater.asJava).inputs(data.asJava)
    Option.when(weights.nonEmpty)(Convert.tensors(weights)).foreach(builder.weights)
    initializer.foreach(each => builder.initializer(each.create(jvm.Initializer.create)))
    preprocessingOf.foreach(each => builder.preprocessingOf(each.asJava))
    builder.devices(devices.asJava).accumulate(accumulate)
    settings.foreach { case (key, value) => builder.option(key, value) }
    new Trainer(builder.fixed(fixed.asJava).options(options.asJava).build(), updater)
  }
}
