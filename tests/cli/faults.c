/* Preloaded into aegisx, it makes chosen calls go wrong. Its settings are environment variables:
 *
 *   FAULT          "CALL N ACTION": strike at the Nth CALL, from 1; N = 0 strikes at every one
 *                  CALL    read, write, sync, store (a write or a sync), rename, unlink, thread,
 *                          alloc, none, writeback (the wait for one file of a group), and
 *                          direct-read and direct-write (on a file with O_DIRECT)
 *                  ACTION  fail, unsupported, invalid, short, kill (before the call), kill-after,
 *                          run (FAULT_COMMAND), run-fail (both), list (the open files, in FAULT_STRUCK)
 *   FAULT_STRUCK   a file to create when it strikes
 *   FAULT_SECTOR   the offset of 4 KiB that no pread can get
 *   FAULT_SECTOR_IN  the one file that has that sector, which is then as on a disk: a direct read gets
 *                  ENODATA, a write of a part of it fails, and a write of all of it mends it
 *   FAULT_NAMED    if set, the file system has no O_TMPFILE
 *   FAULT_CLOCK    how many seconds the clock is ahead
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LARGE_ALLOCATION = 128 << 10, SECTOR = 4096 };
enum verdict { PASS, FAIL, UNSUPPORTED, INVALID, SHORTEN, KILL_AFTER };

void *__libc_malloc(size_t);

static char call[16], action[16];
static long target, seen;

__attribute__((constructor)) static void configure(void) {
    sscanf(getenv("FAULT"), "%15s %ld %15s", call, &target, action);
    alarm(120); /* A hang fails the test instead of stalling it. */
    unsetenv("LD_PRELOAD");
    unsetenv("QEMU_SET_ENV");
}

/* Not system(), which would have this process ignore SIGINT meanwhile. */
static void run(char *command) {
    pid_t child;
    if (posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", command, NULL}, environ)) abort();
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
}

static void list_open_files(const char *report) {
    char list[4096] = "", link[32];
    size_t used = 0;
    for (int fd = 0; fd < 64; fd++) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        ssize_t len = readlink(link, list + used, sizeof list - used - 1);
        if (len > 0) used += len, list[used++] = '\n';
    }
    int file = creat(report, 0600);
    syscall(SYS_write, file, list, used);
    close(file);
}

static enum verdict judge(const char *kind) {
    int stores = !strcmp(kind, "write") || !strcmp(kind, "sync");
    if (strcmp(call, kind) && !(stores && !strcmp(call, "store"))) return PASS;
    if (__atomic_add_fetch(&seen, 1, __ATOMIC_RELAXED) != target && target) return PASS;
    if (getenv("FAULT_STRUCK")) close(creat(getenv("FAULT_STRUCK"), 0600));
    if (!strcmp(action, "kill")) kill(getpid(), SIGKILL);
    if (!strcmp(action, "list")) list_open_files(getenv("FAULT_STRUCK"));
    if (strstr(action, "run")) run(getenv("FAULT_COMMAND"));
    return strstr(action, "fail") ? FAIL : !strcmp(action, "unsupported") ? UNSUPPORTED
        : !strcmp(action, "invalid") ? INVALID : !strcmp(action, "short") ? SHORTEN : !strcmp(action, "kill-after") ? KILL_AFTER : PASS;
}

/* Stderr, and what the runtime reads about the machine, are not the data path. */
static int carries_data(int fd) {
    /* Messages go through a copy of stderr. */
    struct stat file, messages;
    if (!fstat(fd, &file) && !fstat(2, &messages) && S_ISFIFO(file.st_mode) && file.st_ino == messages.st_ino) return 0;
    char link[32], name[8] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fd != 2 && readlink(link, name, 7) > 0 && strncmp(name, "/proc/", 6)
        && strncmp(name, "/sys/", 5) && strncmp(name, "socket", 6);
}

static ssize_t perform(const char *kind, long number, int fd, const void *bytes, size_t len, off64_t offset) {
    enum verdict verdict = carries_data(fd) ? judge(kind) : PASS;
    if (!strncmp(call, "direct-", 7) && !strcmp(call + 7, kind) && fcntl(fd, F_GETFL) & O_DIRECT) verdict = judge(call);
    if (verdict == FAIL || verdict == UNSUPPORTED || verdict == INVALID) {
        errno = verdict == UNSUPPORTED ? ENOTSUP : verdict == INVALID ? EINVAL : strcmp(kind, "write") ? EIO : ENOSPC;
        return -1;
    }
    if (verdict == SHORTEN && number == SYS_writev) {
        const struct iovec *first = bytes;
        number = SYS_write, bytes = first->iov_base, len = first->iov_len;
    }
    ssize_t result = syscall(number, fd, bytes, verdict == SHORTEN ? (len + 2) / 3 : len, offset);
    if (verdict == KILL_AFTER) kill(getpid(), SIGKILL);
    return result;
}

ssize_t read(int fd, void *bytes, size_t len) { return perform("read", SYS_read, fd, bytes, len, 0); }
ssize_t write(int fd, const void *bytes, size_t len) { return perform("write", SYS_write, fd, bytes, len, 0); }
ssize_t writev(int fd, const struct iovec *parts, int count) { return perform("write", SYS_writev, fd, parts, count, 0); }
int fsync(int fd) { return perform("sync", SYS_fsync, fd, NULL, 0, 0); }
int syncfs(int fd) { return perform("sync", SYS_syncfs, fd, NULL, 0, 0); }

int sync_file_range(int fd, off64_t offset, off64_t len, unsigned flags) {
    return perform("writeback", SYS_sync_file_range, fd, (void *)offset, len, flags);
}

static int is_mended;

static int meets_bad_sector(int fd, size_t len, off64_t offset) {
    const char *bad = getenv("FAULT_SECTOR"), *name = getenv("FAULT_SECTOR_IN");
    struct stat file, named;
    if (!bad || is_mended || offset >= atoll(bad) + SECTOR || atoll(bad) >= offset + (off64_t)len) return 0;
    return !name || (!fstat(fd, &file) && !stat(name, &named) && file.st_ino == named.st_ino);
}

ssize_t pwrite64(int fd, const void *bytes, size_t len, off64_t offset) {
    if (getenv("FAULT_SECTOR_IN") && meets_bad_sector(fd, len, offset)) {
        off64_t start = atoll(getenv("FAULT_SECTOR")), end = offset + len;
        struct stat file;
        fstat(fd, &file);
        if (offset > start || (end < start + SECTOR && end < file.st_size)) {
            errno = EIO;
            return -1;
        }
        is_mended = 1;
    }
    return perform("write", SYS_pwrite64, fd, bytes, len, offset);
}

ssize_t pread64(int fd, void *bytes, size_t len, off64_t offset) {
    if (meets_bad_sector(fd, len, offset)) {
        errno = getenv("FAULT_SECTOR_IN") && fcntl(fd, F_GETFL) & O_DIRECT ? ENODATA : EIO;
        return -1;
    }
    return perform("read", SYS_pread64, fd, bytes, len, offset);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    int mode = unnamed || flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (unnamed && getenv("FAULT_NAMED")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

static int change_names(const char *kind, const char *from, const char *to) {
    enum verdict verdict = judge(kind);
    if (verdict == FAIL) {
        errno = EACCES;
        return -1;
    }
    int result = to ? renameat(AT_FDCWD, from, AT_FDCWD, to) : unlinkat(AT_FDCWD, from, 0);
    if (verdict == KILL_AFTER) kill(getpid(), SIGKILL);
    return result;
}

int rename(const char *from, const char *to) { return change_names("rename", from, to); }
int unlink(const char *path) { return change_names("unlink", path, NULL); }

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return judge("thread") == FAIL ? EAGAIN : real(thread, attributes, start, argument);
}

void *malloc(size_t len) {
    return len >= LARGE_ALLOCATION && judge("alloc") == FAIL ? NULL : __libc_malloc(len);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && getenv("FAULT_CLOCK")) time->tv_sec += atol(getenv("FAULT_CLOCK"));
    return result;
}
