/* Preloaded, it takes out the flushes of every file or folder whose path contains $NO_FLUSH. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_spared(int descriptor) {
    char link[64], path[PATH_MAX] = "";
    const char *part = getenv("NO_FLUSH");
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return part && readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

int fsync(int descriptor) { return is_spared(descriptor) ? 0 : syscall(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return is_spared(descriptor) ? 0 : syscall(SYS_fdatasync, descriptor); }
