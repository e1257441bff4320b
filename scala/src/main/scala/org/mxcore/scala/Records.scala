package org.mxcore.scala

import java.nio.ByteBuffer
import java.nio.file.Path

import scala.jdk.CollectionConverters._
import scala.jdk.OptionConverters._

import org.{mxcore => jvm}

/** The records of a .rec file, in order. Each loop starts at the first, and threads may share the reader. */
final class RecordReader(val asJava: jvm.RecordReader) extends Resource with Iterable[Array[Byte]] {
  override def iterator: Iterator[Array[Byte]] = asJava.iterator.asScala

  /** The records by the keys of an .idx file. */
  def index(file: Path): RecordIndex = new RecordIndex(asJava.index(file))

  /** Scans the file. The keys are the ids if all are image records with different ones, else "0", "1" and so on. */
  def index(): RecordIndex = new RecordIndex(asJava.index())

  // An Iterable's own would read the whole file.
  override def toString: String = "RecordReader"
}

object RecordReader {
  def apply(file: Path): RecordReader = new RecordReader(jvm.RecordReader.open(file))
}

/** The records of a .rec file by key. Threads may share it. */
final class RecordIndex(val asJava: jvm.RecordIndex) extends Resource {
  def size: Long = asJava.size

  /** In the order of the .idx file. */
  def keys: Iterator[String] = asJava.keys.iterator.asScala

  def get(key: String): Option[Array[Byte]] = asJava.read(key).toScala
  def get(key: Long): Option[Array[Byte]] = asJava.read(key).toScala
}

/** Appends records to a file. `RecordWriter.writing` lends one. */
final class RecordWriter private (val asJava: jvm.RecordWriter) {

  /** Appends a record that is in no index. */
  def write(record: Array[Byte]): Unit = asJava.write(record)

  def write(key: Long, record: Array[Byte]): Unit = asJava.write(key, record)
  def write(key: String, record: Array[Byte]): Unit = asJava.write(key, ByteBuffer.wrap(record))
}

object RecordWriter {

  /** Writes a .rec file, and an .idx file if asked. Whatever is at the paths stays as it was unless `body` returns. */
  def writing[A](file: Path, index: Option[Path] = None)(body: RecordWriter => A): A = {
    val writer = index.fold(jvm.RecordWriter.create(file))(jvm.RecordWriter.create(file, _))
    try {
      val result = body(new RecordWriter(writer))
      writer.commit()
      result
    } finally writer.discard()
  }
}
