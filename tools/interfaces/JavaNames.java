import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Prints what the public classes in a folder of the class path promise: package, class and promise, with tabs. */
public final class JavaNames {
    private final Class<?> type;

    private JavaNames(Class<?> type) {
        this.type = type;
    }

    public static void main(String[] arguments) throws IOException, ClassNotFoundException {
        Path root = Path.of(arguments[0]);
        List<String> files;
        try (Stream<Path> paths = Files.walk(root)) {
            files = paths.map(path -> root.relativize(path).toString()).toList();
        }
        for (String file : files) {
            if (file.endsWith(".class") && !file.endsWith("-info.class")) {
                String name = file.replaceAll("\\.class$", "").replace('/', '.');
                Class<?> type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
                if (isPublic(type)) {
                    new JavaNames(type).describe();
                }
            }
        }
    }

    private static boolean isPublic(Class<?> type) {
        Class<?> outer = type.getEnclosingClass();
        return isVisible(type.getModifiers()) && (outer == null || isPublic(outer));
    }

    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }

    private void describe() throws ClassNotFoundException {
        String kind = type.isInterface() ? "interface" : type.isEnum() ? "enum" : type.isRecord() ? "record" : "class";
        print(kind + variables(type.getTypeParameters()));
        describeAsPartOfIt(type);
        for (Constructor<?> each : visible(type.getDeclaredConstructors())) {
            print("new" + parameters(each) + access(each));
        }
        boolean open = !type.isSealed() && !Modifier.isFinal(type.getModifiers());
        if (open
                && (type.isInterface()
                        || !visible(type.getDeclaredConstructors()).isEmpty())) {
            // One more abstract method would break every subclass, so it changes this line.
            Stream<Method> methods = Stream.concat(Stream.of(type.getMethods()), Stream.of(type.getDeclaredMethods()));
            print("can be extended by defining ["
                    + methods.filter(each -> Modifier.isAbstract(each.getModifiers()))
                            .map(each -> each.getName() + parameters(each))
                            .distinct()
                            .sorted()
                            .collect(Collectors.joining("; "))
                    + "]");
        }
    }

    /** What a supertype that is not public declares is listed under the types that inherit it. */
    private void describeAsPartOfIt(Class<?> owner) throws ClassNotFoundException {
        for (Field each : visible(owner.getDeclaredFields())) {
            print(each.getName() + ": " + each.getGenericType().getTypeName() + access(each));
        }
        for (Method each : visible(owner.getDeclaredMethods())) {
            if (!isAlsoInherited(each)) {
                String result = each.getGenericReturnType().getTypeName();
                print(each.getName() + parameters(each) + ": " + result + access(each));
            }
        }
        List<Type> bases = new ArrayList<>(List.of(owner.getGenericInterfaces()));
        if (owner.getSuperclass() != null && owner.getSuperclass() != Object.class && !owner.isEnum()) {
            bases.add(owner.getGenericSuperclass());
        }
        for (Type base : bases) {
            Class<?> raw = Class.forName(base.getTypeName().replaceAll("<.*", ""), false, type.getClassLoader());
            if (isPublic(raw)) {
                print("extends " + base.getTypeName());
            } else {
                describeAsPartOfIt(raw);
            }
        }
    }

    /** An override promises nothing more than the method of its public superclass does. */
    private boolean isAlsoInherited(Method method) {
        Class<?> base = type.getSuperclass();
        try {
            Method other = base == null ? null : base.getMethod(method.getName(), method.getParameterTypes());
            return other != null && isPublic(base) && other.getReturnType() == method.getReturnType();
        } catch (NoSuchMethodException absent) {
            return false;
        }
    }

    private static <M extends Member> List<M> visible(M[] members) {
        return Stream.of(members)
                .filter(each -> isVisible(each.getModifiers()) && !each.isSynthetic())
                .toList();
    }

    private String access(Member member) {
        boolean matters = member instanceof Field || !Modifier.isFinal(type.getModifiers());
        int shown = Modifier.PROTECTED | Modifier.STATIC | (matters ? Modifier.FINAL : 0);
        return (" " + Modifier.toString(member.getModifiers() & shown)).stripTrailing();
    }

    private static String parameters(Executable member) {
        String types = names(member.getGenericParameterTypes(), ", ");
        String thrown = names(member.getGenericExceptionTypes(), ", ");
        return variables(member.getTypeParameters())
                + "(" + (member.isVarArgs() ? types.replaceAll("\\[]$", "...") : types) + ")"
                + (thrown.isEmpty() ? "" : " throws " + thrown);
    }

    private static String variables(TypeVariable<?>[] variables) {
        Stream<String> each = Stream.of(variables).map(one -> one + " extends " + names(one.getBounds(), " & "));
        return variables.length == 0 ? "" : each.collect(Collectors.joining(", ", "<", ">"));
    }

    private static String names(Type[] types, String separator) {
        return Arrays.stream(types).map(Type::getTypeName).collect(Collectors.joining(separator));
    }

    private void print(String promise) {
        String line = (type.getName() + "\t" + promise).replace(type.getPackageName() + ".", "");
        System.out.println(type.getPackageName() + "\t" + line.replaceAll("java\\.lang\\.(?=[A-Z])", ""));
    }
}
