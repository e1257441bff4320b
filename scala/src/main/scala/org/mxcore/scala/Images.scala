package org.mxcore.scala

import java.nio.ByteBuffer
import java.nio.file.Path

import org.{mxcore => jvm}

/** Images as uint8 tensors [height, width, channels], in RGB order. */
object Images {

  /** Decodes a JPEG, PNG, WebP or BMP file to three channels, upright by its EXIF orientation. */
  def read(file: Path): Tensor = new Tensor(jvm.Images.read(file))

  /** Decodes the contents of such a file.
    *
    * @param channels 1 for grey, 3, 4 with alpha, or 0 for as many as the file has
    * @param maxPixels a larger image is refused before it is decoded; by default, and at most, 2^28^
    */
  def decode(
      encoded: Array[Byte],
      channels: Int = 3,
      exifOrientation: Boolean = true,
      maxPixels: Long = 1L << 28
  ): Tensor = {
    val options = Convert.options(
      Seq[(String, Any)]("channels" -> channels, "exif_orientation" -> exifOrientation, "max_pixels" -> maxPixels)
    )
    new Tensor(jvm.Images.decode(ByteBuffer.wrap(encoded), options))
  }

  def encodePng(image: Tensor): Array[Byte] = jvm.Images.encodePng(image.asJava)

  def encodeJpeg(image: Tensor, quality: Int = 95): Array[Byte] = jvm.Images.encodeJpeg(image.asJava, quality)

  /** A copy of another size. */
  def resize(image: Tensor, height: Int, width: Int): Tensor = new Tensor(
    jvm.Images.resize(image.asJava, height, width)
  )
}
