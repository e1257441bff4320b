package org.mxcore.scala

import java.nio.file.Path

import scala.jdk.CollectionConverters._

import org.{mxcore => jvm}

/** Times every step that any thread runs while it is started: those of predictors, executors, trainers and eager calls.
  * Threads may share it.
  */
final class Profiler(val asJava: jvm.Profiler) extends Resource {

  /** Stops recording, and keeps what has been recorded. */
  def stop(): Unit = asJava.stop()

  /** Goes on recording. */
  def start(): Unit = asJava.start()

  /** In the order in which they first ran. */
  def steps: Seq[ProfiledStep] = asJava.steps.asScala.toSeq

  /** Milliseconds and GFLOP/s for each "step", "kernel" or "phase". `runs` divides the times and the calls. */
  def table(by: String = "step", runs: Long = 1): String = asJava.table(by, runs)

  /** Writes the first million calls as a Chrome trace, for Perfetto or chrome://tracing. */
  def saveTrace(file: Path): Unit = asJava.saveTrace(file)
}

object Profiler {

  /** A profiler that is already started. */
  def apply(): Profiler = new Profiler(jvm.Profiler.create())
}
