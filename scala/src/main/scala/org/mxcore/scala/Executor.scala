package org.mxcore.scala

import org.{mxcore => jvm}

/** A graph bound to mutable tensors, run forwards and backwards. A write to a bound tensor reaches the next run. One
  * thread at a time may use it.
  */
final class Executor(val asJava: jvm.Executor) extends Resource {

  /** The bound tensors themselves, of every variable. Closing the list does not unbind them. */
  def values(): Tensors = new Tensors(asJava.values())

  /** The tensors of the requested gradients, by variable name. */
  def gradients(): Tensors = new Tensors(asJava.gradients())

  /** The tensors that each forward pass overwrites. */
  def outputs(): Tensors = new Tensors(asJava.outputs())

  /** Gives inputs new shapes. Each tensor whose shape changes is replaced by zeros, so fetch the lists again. */
  def reshape(inputs: (String, Shape)*): Unit = asJava.reshape(Convert.shapes(inputs))

  /** Copies tensors into the variables of their names. To a GPU, they travel while it works on earlier passes. */
  def feed(inputs: (String, Tensor)*): Unit = asJava.feed(Convert.tensors(inputs))

  /** Computes the outputs; for `training`, with batch statistics and dropout. */
  def forward(training: Boolean = false): Unit = asJava.forward(training)

  /** Computes the gradients of the last forward pass, from one tensor for each output, or none if all are losses. */
  def backward(outputGradients: Tensor*): Unit = asJava.backward(outputGradients.map(_.asJava): _*)

  /** The steps of a forward pass, and for `training` of the backward pass too, for people to read. */
  def explain(training: Boolean = false): String = asJava.explain(training)
}

object Executor {

  /** Binds a graph. The variables that are given no tensor are inferred, and start as zeros.
    *
    * @param values tensors to use as they are, without a copy
    * @param gradients the variables whose gradients each backward pass overwrites
    * @param summedGradients those whose gradients it adds to
    */
  def apply(
      symbol: Symbol,
      values: Map[String, Tensor] = Map.empty,
      shapes: Map[String, Shape] = Map.empty,
      gradients: Seq[String] = Nil,
      summedGradients: Seq[String] = Nil,
      options: RunOptions = RunOptions()
  ): Executor = {
    val builder = jvm.Executor.builder(symbol.asJava).values(Convert.tensors(values)).options(options.asJava)
    shapes.foreachEntry((name, shape) => builder.shape(name, shape.asJava))
    gradients.foreach(builder.gradient(_, jvm.Executor.Request.WRITE))
    summedGradients.foreach(builder.gradient(_, jvm.Executor.Request.ADD))
    new Executor(builder.build())
  }
}
