"""The checks of Java's and Scala's names, on edited copies of small packages. One run of a compiler makes them all."""

import pytest

from tools.console import output_of
from tools.interfaces.jvm_names import compile_scala, describe_java, describe_scala, scala_jars
from tools.interfaces.lists import list_breaks
from tools.jvm import only, provide_jvm, run_maven

JAVA = """
import java.util.List;
abstract class Base { public final void close() {} }
public class Model extends Base implements Cloneable {
    public static final int LIMIT = 4;
    public Model(int rank) {}
    public static Model load(String path, long epoch) { return null; }
    public List<String> names(int... axes) { return null; }
    protected void hook() {}
    void helper() {}
    public interface Listener { void step(); }
    public enum Kind { DENSE, SPARSE }
    public record Place(long epoch) {}
}
"""
SCALA = """
private[sample] abstract class Base { def close(): Unit = () }
class Model(val rank: Int) extends Base with Cloneable {
  def load(path: String, epoch: Option[Long] = None)(use: Int => Int): Seq[String] = Nil
  def size: Long = 0
  private[sample] def helper(): Unit = ()
}
object Model { type Key = String; object Kind { val Dense: Int = 0 } }
trait Listener { def step(): Unit }
final case class Place(epoch: Long)
final case class Settings(rate: Double = 1)
"""
ADDITIONS = {
    ("java", "nothing"): ("", ""),
    ("java", "an overload"): ("void helper()", "public static Model load(String path) { return null; } void helper()"),
    ("java", "a class"): ("public enum", "public static class More {} public enum"),
    ("java", "a constant of an enum"): ("DENSE,", "DENSE, PACKED,"),
    ("java", "a default method"): ("void step();", "void step(); default void end() {}"),
    ("java", "an interface"): ("Cloneable", "Cloneable, java.io.Serializable"),
    ("java", "a parameter's name"): ("String path", "String file"),
    ("java", "a private method removed"): ("void helper() {}", ""),
    ("scala", "nothing"): ("", ""),
    ("scala", "a method"): ("def size", "def more = 1; def size"),
    ("scala", "an optional parameter at the end"): ("= None)", "= None, strict: Boolean = true)"),
    ("scala", "a field among settings"): ("rate: Double = 1", "rate: Double = 1, decay: Double = 0"),
    ("scala", "a default"): ("path: String", 'path: String = "."'),
    ("scala", "a method with a body in a trait"): ("def step(): Unit", "def step(): Unit; def end(): Unit = ()"),
    ("scala", "a private method removed"): ("private[sample] def helper(): Unit = ()", ""),
}
BREAKS = {
    ("java", "a method hidden"): ("public List", "List", "removed from Model: names("),
    ("java", "an inherited method"): ("void close", "void shut", "close()"),
    ("java", "a protected method"): ("protected void hook() {}", "", "hook()"),
    ("java", "a field"): ("int LIMIT", "long LIMIT", "LIMIT"),
    ("java", "a constructor"): ("Model(int rank)", "Model(long rank)", "new(int)"),
    ("java", "a parameter's type"): ("long epoch) { r", "int epoch) { r", "changed in Model: load("),
    ("java", "a parameter added"): ("long epoch) { r", "long epoch, int more) { r", "load("),
    ("java", "a type argument"): ("List<String>", "List<Object>", "names("),
    ("java", "an array for any number"): ("int...", "int[]", "names("),
    ("java", "static no more"): ("static Model load", "Model load", "load("),
    ("java", "a checked exception"): ("axes)", "axes) throws Exception", "names("),
    ("java", "an interface dropped"): ("implements Cloneable", "", "Cloneable"),
    ("java", "a class made final"): ("public class Model", "public final class Model", "can be extended"),
    ("java", "a method made final"): ("public List", "public final List", "names("),
    ("java", "an abstract method"): ("void step();", "void step(); void end();", "Listener: can be extended"),
    ("java", "a constant of an enum"): ("DENSE,", "", "DENSE"),
    ("java", "a component of a record"): ("Place(long epoch)", "Place(long epoch, long sample)", "Place: new(long)"),
    ("scala", "a method hidden"): ("def size", "private[sample] def size", "removed from class Model: size"),
    ("scala", "an inherited method"): ("def close", "def shut", "close()"),
    ("scala", "a parameter renamed"): ("path:", "file:", "changed in class Model: load("),
    ("scala", "a parameter's type"): ("Option[Long]", "Option[Int]", "load("),
    ("scala", "a default removed"): (" = None", "", "load("),
    ("scala", "a required parameter"): ("= None)", "= None, strict: Boolean)", "load("),
    ("scala", "the second list"): ("Int => Int", "Int => Long", "load("),
    ("scala", "the result"): ("Seq[String]", "Iterable[String]", "load("),
    ("scala", "brackets"): ("def size:", "def size():", "size"),
    ("scala", "a val"): ("val rank", "rank", "rank"),
    ("scala", "a trait dropped"): ("with Cloneable", "", "Cloneable"),
    ("scala", "a type alias"): ("Key = String", "Key = Long", "Key"),
    ("scala", "a member of an inner object"): ("val Dense", "val Plain", "Model.Kind: Dense"),
    ("scala", "an abstract method"): ("def step(): Unit", "def step(): Unit; def end(): Unit", "can be extended"),
    ("scala", "a field of a case class"): ("Place(epoch: Long)", "Place(epoch: Long, sample: Long = 0)", "unapply"),
}


def write_versions(folder, language, text):
    """The sources of a package for each case, by that case."""
    packages = {}
    for kind, edits in (("kept", ADDITIONS), ("broken", BREAKS)):
        for number, (case, (old, new, *_)) in enumerate(edits.items()):
            if case[0] == language:
                assert old in text
                packages[kind, case] = f"sample.{kind}{number}"
                (folder / f"{kind}{number}").mkdir()
                source = f"package {packages[kind, case]};{text.replace(old, new)}"
                (folder / f"{kind}{number}/Model.{language}").write_text(source)
    return packages


@pytest.fixture(scope="module")
def breaks_of(build, tmp_path_factory):
    java, scala = tmp_path_factory.mktemp("java"), tmp_path_factory.mktemp("scala")
    packages = write_versions(java, "java", JAVA) | write_versions(scala, "scala", SCALA)
    output_of([provide_jvm().program("javac"), "-d", java / "classes", *java.glob("*/*.java")], "javac")
    if not all(jar.exists() for jar in scala_jars()):
        run_maven(build, ["compile", *only(["scala"])])
    compile_scala(list(scala.glob("*/*.scala")), scala / "classes")
    lists = describe_java(java / "classes") | describe_scala(scala / "classes")
    return lambda kind, case: list_breaks(lists[packages["kept", (case[0], "nothing")]], lists[packages[kind, case]])


@pytest.mark.parametrize("case", ADDITIONS, ids=": ".join)
def test_an_addition_passes(case, breaks_of):
    assert breaks_of("kept", case) == []


@pytest.mark.parametrize("case", BREAKS, ids=": ".join)
def test_a_removal_or_a_change_fails(case, breaks_of):
    assert BREAKS[case][2] in "\n".join(breaks_of("broken", case))
