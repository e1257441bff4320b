package org.mxcore.scala

import java.{util => ju}

import scala.collection.immutable.{HashMap, SeqMap}
import scala.jdk.CollectionConverters._

import org.{mxcore => jvm}

/** Collections to and from the Java package. Order is kept, since labels and outputs are paired by it. */
private[scala] object Convert {

  /** The default of an option that has none. */
  case object Required

  /** Of (name, value, default), those that differ from the default, so that saved graphs list no others. */
  def changed(options: (String, Any, Any)*): Seq[(String, Any)] =
    options.collect { case (name, value, default) if value != default => name -> value }

  def options(pairs: Iterable[(String, Any)]): ju.Map[String, Any] = named(pairs)(plain)

  def tensors(pairs: Iterable[(String, Tensor)]): ju.Map[String, jvm.Tensor] = named(pairs)(_.asJava)

  /** `Map(...)` keeps the order of up to four entries, and beyond that is a `HashMap`. */
  def labels(pairs: Map[String, Tensor]): ju.Map[String, jvm.Tensor] = {
    require(
      pairs.size < 2 || !pairs.isInstanceOf[HashMap[_, _]],
      "the labels are in a map that has no order, but labels are paired with outputs in order; give them in a SeqMap"
    )
    tensors(pairs)
  }

  def shapes(pairs: Iterable[(String, Shape)]): ju.Map[String, jvm.Shape] = named(pairs)(_.asJava)

  def named[A, B](pairs: Iterable[(String, A)])(convert: A => B): ju.Map[String, B] = {
    val map = new ju.LinkedHashMap[String, B]
    pairs.foreach { case (name, value) =>
      require(!map.containsKey(name), s"""the name "$name" is given twice""")
      map.put(name, convert(value))
    }
    map
  }

  def seq[A](list: ju.List[A]): IndexedSeq[A] = list.asScala.toVector

  def seqMap[A](map: ju.Map[String, A]): SeqMap[String, A] = SeqMap.from(map.asScala)

  private def plain(value: Any): Any = value match {
    case None => null
    case Some(inner) => plain(inner)
    case shape: Shape => shape.asJava
    case elements: Iterable[_] => elements.iterator.map(plain).toSeq.asJava
    case other => other
  }
}
