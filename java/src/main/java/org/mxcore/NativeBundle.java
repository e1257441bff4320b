package org.mxcore;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;

/**
 * The native files in a platform jar. Its index has their joint hash on the first line, and then a size and a name on
 * each.
 */
record NativeBundle(String hash, List<Member> members) {
    record Member(String folder, String name, long size) {
        InputStream open() throws IOException {
            InputStream stream = resource(folder + name);
            if (stream == null) {
                throw new FileNotFoundException(folder + name + " is missing from the class path");
            }
            return stream;
        }
    }

    /** With the CUDA plug-in, which libcore looks for beside itself, if its jar is there. Null without the first. */
    static NativeBundle find(String platform) {
        NativeBundle core = read(platform);
        NativeBundle cuda = read(platform + "-cuda");
        if (core == null || cuda == null) {
            return core;
        }
        List<Member> all = new ArrayList<>(core.members);
        all.addAll(cuda.members);
        return new NativeBundle(core.hash + "-" + cuda.hash, all);
    }

    private static NativeBundle read(String name) {
        String folder = "META-INF/mxcore/" + name + "/";
        try (InputStream index = resource(folder + "index")) {
            if (index == null) {
                return null;
            }
            List<String> lines = new String(index.readAllBytes(), UTF_8).lines().toList();
            List<Member> members = new ArrayList<>();
            for (String line : lines.subList(1, lines.size())) {
                String[] parts = line.split(" ", 2);
                members.add(new Member(folder, parts[1], Long.parseLong(parts[0])));
            }
            return new NativeBundle(lines.get(0), members);
        } catch (IOException | IllegalArgumentException | IndexOutOfBoundsException fault) {
            throw new MxException.Linkage("cannot read " + folder + "index on the class path: " + fault);
        }
    }

    private static InputStream resource(String name) {
        ClassLoader loader = NativeBundle.class.getClassLoader();
        return loader == null ? ClassLoader.getSystemResourceAsStream(name) : loader.getResourceAsStream(name);
    }
}
