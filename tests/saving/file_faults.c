/* A library to preload, which makes the Nth file call under one folder fail, or kills the process there.
 * It needs no privilege, and binds root as it does anyone. Paths must be absolute and free of links. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,readability-identifier-naming) */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
/* A name of its own keeps a replacement clear of the C library's declaration. */
#define REPLACES(name) __asm__(name) EXPORTED

/* Which faults can strike a call. A kill matters only before a call that changes something. */
enum { changes = 1, needs_space = 2, needs_permission = 4 };

static char watched[PATH_MAX];
static long calls_left;
static int fault;
static int has_struck;
static char trace[1 << 18];
static size_t trace_size;

/* NOLINTBEGIN(misc-use-internal-linkage): the loader and ctypes find these by name. */

/* Lets `passed` calls through. Then `error` 0 kills, EIO fails one call, and ENOSPC or EACCES fails all it can. */
EXPORTED void faults_start(const char* folder, long passed, int error) {
  calls_left = passed;
  fault = error;
  has_struck = 0;
  trace_size = 0;
  trace[0] = '\0';
  snprintf(watched, sizeof watched, "%s", folder);
}

/* Whether any call was struck. */
EXPORTED int faults_stop(void) {
  watched[0] = '\0';
  return has_struck;
}

/* A line for each call: its name and one or two paths, with tabs between them. */
EXPORTED const char* faults_trace(void) { return trace; }

static int is_watched(const char* path) { return watched[0] != '\0' && strncmp(path, watched, strlen(watched)) == 0; }

static int is_due(const char* call, int kinds, const char* path, const char* other_path) {
  if (!is_watched(path)) return 0;
  const size_t room = sizeof trace - trace_size;
  const size_t size = (size_t)snprintf(trace + trace_size, room, "%s\t%s\t%s\n", call, path, other_path);
  if (size < room) trace_size += size;
  if (fault == EIO) return calls_left-- == 0;
  const int needed = fault == ENOSPC ? needs_space : fault == EACCES ? needs_permission : changes;
  return (kinds & needed) != 0 && calls_left-- <= 0;
}

static int is_due_for(const char* call, int kinds, int descriptor) {
  if (watched[0] == '\0') return 0;
  char link[64];
  char path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && is_due(call, kinds, path, "");
}

static int strike(void) {
  has_struck = 1;
  if (fault == 0) raise(SIGKILL);
  errno = fault;
  return -1;
}

int replaced_open(const char* path, int flags, ...) REPLACES("open64");
int replaced_open(const char* path, int flags, ...) {
  const int creates = (flags & O_CREAT) != 0;
  va_list rest;
  va_start(rest, flags);
  const int mode = creates ? va_arg(rest, int) : 0;
  va_end(rest);
  if (is_due(creates ? "create" : "open", creates ? changes | needs_space | needs_permission : 0, path, "")) {
    return strike();
  }
  return (int)syscall(SYS_open, path, flags, mode);
}

ssize_t replaced_write(int descriptor, const void* bytes, size_t size) REPLACES("write");
ssize_t replaced_write(int descriptor, const void* bytes, size_t size) {
  if (!is_due_for("write", changes | needs_space, descriptor)) return syscall(SYS_write, descriptor, bytes, size);
  syscall(SYS_write, descriptor, bytes, size / 2);
  return strike();
}

ssize_t replaced_pread(int descriptor, void* bytes, size_t size, off_t offset) REPLACES("pread64");
ssize_t replaced_pread(int descriptor, void* bytes, size_t size, off_t offset) {
  return is_due_for("read", 0, descriptor) ? strike() : syscall(SYS_pread64, descriptor, bytes, size, offset);
}

/* It only goes into the trace, since thousands of real ones would take minutes. */
int replaced_fsync(int descriptor) REPLACES("fsync");
int replaced_fsync(int descriptor) { return is_due_for("fsync", changes | needs_space, descriptor) ? strike() : 0; }

int replaced_close(int descriptor) REPLACES("close");
int replaced_close(int descriptor) {
  const int fails = is_due_for("close", needs_space, descriptor);
  const int result = (int)syscall(SYS_close, descriptor);
  return fails ? strike() : result;
}

int replaced_rename(const char* from, const char* to) REPLACES("rename");
int replaced_rename(const char* from, const char* to) {
  if (is_due("rename", changes | needs_space | needs_permission, from, to)) return strike();
  return (int)syscall(SYS_rename, from, to);
}

int replaced_unlink(const char* path) REPLACES("unlink");
int replaced_unlink(const char* path) {
  return is_due("unlink", changes | needs_permission, path, "") ? strike() : (int)syscall(SYS_unlink, path);
}

int replaced_stat(const char* path, void* status) REPLACES("stat64");
int replaced_stat(const char* path, void* status) {
  return is_due("stat", 0, path, "") ? strike() : (int)syscall(SYS_stat, path, status);
}

int replaced_fstat(int descriptor, void* status) REPLACES("fstat64");
int replaced_fstat(int descriptor, void* status) {
  return is_due_for("stat", 0, descriptor) ? strike() : (int)syscall(SYS_fstat, descriptor, status);
}

int replaced_flock(int descriptor, int operation) REPLACES("flock");
int replaced_flock(int descriptor, int operation) {
  return is_due_for("flock", changes, descriptor) ? strike() : (int)syscall(SYS_flock, descriptor, operation);
}

/* NOLINTEND(misc-use-internal-linkage) */
