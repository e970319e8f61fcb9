/* Loaded into the server with LD_PRELOAD, to fail its syncs and step its clock from outside.
 * The test changes the settings while the server runs, through the file that TORTURE_SETTINGS names. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* One byte each, so that none is ever read half written. preload.rs says what they mean. */
static volatile struct {
    signed char clock;
    char fail_log_sync;
    char syncs_until_failure;
    char skip_commit_syncs;
    char buffer_log;
} *settings;

/* 2030-01-01. The clock runs from here at the monotonic clock's pace, so the machine's own steps do not show. */
static const time_t EPOCH = 1893456000;

__attribute__((constructor)) static void map_settings(void) {
    int file = open(getenv("TORTURE_SETTINGS"), O_RDWR);
    void *mapped = mmap(NULL, sizeof *settings, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) abort();
    close(file);
    settings = mapped;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_REALTIME || !settings) return syscall(SYS_clock_gettime, clock, time);
    int setting = settings->clock;
    int result = syscall(SYS_clock_gettime, CLOCK_MONOTONIC, time);
    time->tv_sec += EPOCH + setting * abs(setting);
    return result;
}

static int name_ends_with(int file, const char *end) {
    char link[32], name[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t start = readlink(link, name, sizeof name) - (ssize_t)strlen(end);
    return start >= 0 && memcmp(name + start, end, strlen(end)) == 0;
}

static int fail(void) {
    errno = EIO;
    return -1;
}

/* Only one sync fails. As on Linux, the next succeeds, so a server that merely tries again is caught. */
static int sync_file(long call, int file) {
    if (settings->fail_log_sync && name_ends_with(file, ".log")) {
        settings->fail_log_sync = 0;
        return fail();
    }
    if (settings->syncs_until_failure > 0 && --settings->syncs_until_failure == 0) return fail();
    if (settings->skip_commit_syncs && (name_ends_with(file, ".log") || name_ends_with(file, "/mark"))) return 0;
    return syscall(call, file);
}

/* A cut loses only what the kernel holds. Here that stands in for the disk's own cache, where direct writes would lie. */
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t at) {
    int is_buffered = settings->buffer_log || settings->skip_commit_syncs;
    if (is_buffered && (fcntl(file, F_GETFL) & O_DIRECT)) fcntl(file, F_SETFL, 0);
    return syscall(SYS_pwrite64, file, bytes, count, at);
}

int fsync(int file) { return sync_file(SYS_fsync, file); }

int fdatasync(int file) { return sync_file(SYS_fdatasync, file); }
