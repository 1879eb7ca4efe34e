/* A process's resident memory, as the kernel counts it. Does not allocate. */
#ifndef COMMON_PROCFS_RSS_H
#define COMMON_PROCFS_RSS_H

#include <stdbool.h>
#include <stdint.h>

struct rss {
    uint64_t bytes;
    uint64_t peak_bytes;
};

/* `status_path` is /proc/PID/status. False once the process has let go of its memory. */
bool rss_read(const char *status_path, struct rss *out);

#endif
