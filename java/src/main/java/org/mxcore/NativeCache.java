package org.mxcore;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLockInterruptionException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.zip.CRC32;

/**
 * A folder into which native files are unpacked, under their hash. Any number of JVMs and class loaders may use it at
 * once. A file appears whole or not at all, and a folder that has all its files is only read.
 *
 * @param temporary whether it is in a place where other users could have made it first
 */
record NativeCache(Path root, boolean temporary) {
    static final String PROPERTY = "mxcore.cache";

    private static final Set<PosixFilePermission> PRIVATE = PosixFilePermissions.fromString("rwx------");
    /** A file lock does not exclude other class loaders in this JVM, but they all see the same string literal. */
    private static final Object JVM_LOCK = "org.mxcore.NativeCache.lock";

    /** The folder that the user chose; else the usual cache folder, and then one among the temporary files. */
    static List<NativeCache> candidates() {
        String chosen = firstOf(System.getProperty(PROPERTY), System.getenv("MXCORE_CACHE"));
        if (chosen != null) {
            return List.of(new NativeCache(Path.of(chosen).toAbsolutePath(), false));
        }
        List<NativeCache> caches = new ArrayList<>();
        String usual = firstOf(System.getenv("XDG_CACHE_HOME"), System.getProperty("user.home") + "/.cache");
        if (isUsable(usual)) {
            caches.add(new NativeCache(Path.of(usual, "mxcore"), false));
        }
        Path spare = Path.of(System.getProperty("java.io.tmpdir"), "mxcore-" + System.getProperty("user.name"));
        caches.add(new NativeCache(spare.toAbsolutePath(), true));
        return caches;
    }

    /** The home of a user without an account is "?", and a JVM in the C locale has no path beyond ASCII. */
    private static boolean isUsable(String folder) {
        try {
            return Path.of(folder).isAbsolute();
        } catch (InvalidPathException unspellable) {
            return false;
        }
    }

    private static String firstOf(String preferred, String other) {
        return preferred != null && !preferred.isEmpty() ? preferred : other == null || other.isEmpty() ? null : other;
    }

    /** The folder with the bundle's files. One that is missing or cut is written again. */
    Path unpack(NativeBundle bundle) throws IOException {
        Path folder = folder(bundle.hash());
        for (NativeBundle.Member member : bundle.members()) {
            Path file = folder.resolve(member.name());
            provide(file, () -> Files.size(file) == member.size(), member::open);
            if (Files.size(file) != member.size()) {
                throw new IOException(member.name() + " in the jar does not have the size that its index states");
            }
        }
        return folder;
    }

    /** A copy of a library under a name of its own. */
    static Path copyOf(Path library, int number) throws IOException {
        byte[] bytes = Files.readAllBytes(library);
        CRC32 checksum = new CRC32();
        checksum.update(bytes);
        IOException last = null;
        for (NativeCache cache : candidates()) {
            try {
                Path folder = cache.folder("copies-" + Long.toHexString(checksum.getValue()));
                Path copy = folder.resolve(number + "-" + library.getFileName());
                provide(
                        copy,
                        () -> Arrays.equals(Files.readAllBytes(copy), bytes),
                        () -> new ByteArrayInputStream(bytes));
                // Where execution is forbidden, this is false whatever the permissions are.
                if (Files.isExecutable(copy)) {
                    return copy;
                }
                last = new IOException(folder + " does not allow execution");
            } catch (IOException fault) {
                last = fault;
            }
        }
        throw last;
    }

    private Path folder(String name) throws IOException {
        if (temporary) {
            Files.createDirectories(root, PosixFilePermissions.asFileAttribute(PRIVATE));
            PosixFileAttributes found =
                    Files.readAttributes(root, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
            Path probe = Files.createTempFile(root, "owner", null);
            boolean ours = Files.getOwner(probe).equals(found.owner());
            Files.delete(probe);
            if (!ours || !found.isDirectory() || !found.permissions().equals(PRIVATE)) {
                throw new IOException(root + " is not a folder that only this user can write to");
            }
        }
        return root.resolve("native").resolve(name);
    }

    private interface Source<T> {
        T get() throws IOException;
    }

    private static void provide(Path file, Source<Boolean> isRight, Source<InputStream> contents) throws IOException {
        if (Files.exists(file) && isRight.get()) {
            return;
        }
        Files.createDirectories(file.getParent());
        // An interrupt closes a channel. It is meant for the caller, so it is kept for afterwards.
        boolean interrupted = Thread.interrupted();
        try {
            while (true) {
                try {
                    writeOnce(file, isRight, contents);
                    return;
                } catch (ClosedByInterruptException | FileLockInterruptionException fault) {
                    if (!Thread.interrupted()) {
                        throw fault;
                    }
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static void writeOnce(Path file, Source<Boolean> isRight, Source<InputStream> contents) throws IOException {
        synchronized (JVM_LOCK) {
            try (FileChannel lock = FileChannel.open(file.resolveSibling("lock"), CREATE, WRITE)) {
                lock.lock();
                if (!Files.exists(file) || !isRight.get()) {
                    write(file, contents);
                }
            }
        }
    }

    private static void write(Path file, Source<InputStream> contents) throws IOException {
        Path partial = file.resolveSibling("partial");
        try (InputStream input = contents.get();
                FileChannel output = FileChannel.open(partial, CREATE, WRITE, TRUNCATE_EXISTING)) {
            input.transferTo(Channels.newOutputStream(output));
            output.force(false);
            Files.setPosixFilePermissions(partial, PosixFilePermissions.fromString("rwxr-xr-x"));
            Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
    }

    @Override
    public String toString() {
        return root.toString();
    }
}
