import java.nio.file.{Files, Paths}

import scala.jdk.CollectionConverters._
import scala.reflect.runtime.universe._
import scala.util.Try

/** Prints what the public Scala classes in a folder of the class path promise: package, owner and promise, with tabs.
  * It reads Scala's own signatures, since class files show `private[scala]` as public and mark no default.
  */
object ScalaNames {
  private val mirror = runtimeMirror(getClass.getClassLoader)

  def main(arguments: Array[String]): Unit = {
    val root = Paths.get(arguments(0))
    val files = Files.walk(root).iterator.asScala.map(root.relativize(_).toString)
    for (file <- files if file.endsWith(".class") && !file.contains('$')) {
      val name = file.stripSuffix(".class").replace('/', '.')
      val home = name.take(name.lastIndexOf('.'))
      val symbols: Seq[Symbol] = Seq(Try(mirror.staticClass(name)), Try(mirror.staticModule(name))).flatMap(_.toOption)
      for (symbol <- symbols if isVisible(symbol); line <- describeType("", symbol))
        println(s"$home\t${line.replace(s"$home.", "")}")
    }
  }

  private def isVisible(symbol: Symbol): Boolean = {
    val exists = Try(symbol.info).toOption.exists(_ != NoType) // reading it also loads the flags
    val isCalledByUsers = symbol.isModule || Set("apply", "copy", "unapply", "unapplySeq")(nameOf(symbol))
    val isOpen = (symbol.isPublic || symbol.isProtected) && symbol.privateWithin == NoSymbol
    exists && isOpen && (isCalledByUsers || !symbol.isSynthetic)
  }

  private def nameOf(symbol: Symbol): String = symbol.name.decodedName.toString

  /** What a supertype that is not public declares is listed under the types that inherit it. */
  private def describeType(prefix: String, symbol: Symbol): Seq[String] = {
    val owner = (if (symbol.isModule) symbol.asModule.moduleClass else symbol).asClass
    val kind = if (symbol.isModule) "object" else if (owner.isTrait) "trait" else "class"
    val organisation = owner.fullName.takeWhile(_ != '.')
    val (bases, hidden) = owner.baseClasses.tail.filter(_.fullName.startsWith(organisation)).partition(isVisible)
    val parents = owner.info.resultType.asInstanceOf[ClassInfoType].parents.map(_.typeSymbol)
    val supertypes = (bases ++ parents.filter(isVisible)).filterNot(isImplied)
    val (types, members) = (owner +: hidden)
      .flatMap(_.info.decls)
      .filter(each => isVisible(each) && (!each.isConstructor || (kind == "class" && each.owner == owner)))
      .filterNot(each => nameOf(each) == "unapply" && holdsSettings(symbol.companion))
      .partition(each => each.isModule || each.isClass)
    val promises = Seq(s"$kind${variables(owner.typeParams)}${marks(owner)}") ++ extension(owner) ++
      supertypes.map(base => s"extends ${owner.toType.baseType(base)}") ++ members.map(describeMember)
    val path = prefix + nameOf(symbol)
    promises.map(each => s"$kind $path\t$each") ++ types.flatMap(describeType(s"$path.", _))
  }

  private def isImplied(base: Symbol): Boolean =
    base == definitions.ObjectClass || base.fullName.startsWith("scala.runtime.")

  /** A case class with defaults, or with no fields yet, may gain fields. So its pattern is no promise. */
  private def holdsSettings(symbol: Symbol): Boolean = symbol.isClass && symbol.asClass.isCaseClass && {
    val fields = symbol.asClass.primaryConstructor.asMethod.paramLists.flatten
    fields.isEmpty || fields.exists(_.asTerm.isParamWithDefault)
  }

  private def describeMember(symbol: Symbol): String =
    if (symbol.isMethod) {
      val method = symbol.asMethod
      val name = if (method.isConstructor) "new" else nameOf(method)
      val lists = method.paramLists.map(_.map(parameter).mkString("(", ", ", ")")).mkString
      s"$name${variables(method.typeParams)}$lists: ${method.returnType}${marks(method)}"
    } else s"${nameOf(symbol)} is ${symbol.info}"

  private def marks(symbol: Symbol): String =
    (if (symbol.isImplicit) " implicit" else "") + (if (symbol.isProtected) " protected" else "")

  /** One more abstract member would break every subclass, so it changes this promise. */
  private def extension(owner: ClassSymbol): Option[String] = {
    val needed = owner.info.members.filter(each => each.isMethod && each.isAbstract).toSeq
    val isClosed = owner.isFinal || owner.isSealed || owner.isModuleClass || !needed.forall(isVisible)
    Option.when(!isClosed && (owner.isTrait || isVisible(owner.primaryConstructor))) {
      s"can be extended by defining ${needed.map(nameOf).sorted.mkString("[", "; ", "]")}"
    }
  }

  private def variables(symbols: List[Symbol]): String =
    if (symbols.isEmpty) "" else symbols.map(each => s"${nameOf(each)}${each.info}").mkString("[", ", ", "]")

  private def parameter(symbol: Symbol): String = {
    val default = if (symbol.asTerm.isParamWithDefault) "=_" else ""
    s"${if (symbol.isImplicit) "implicit " else ""}${nameOf(symbol)}: ${symbol.info}$default"
  }
}
