/* A process's maps or smaps file, which may change while it is read. Does not allocate. */
#ifndef COMMON_PROCFS_MAPS_H
#define COMMON_PROCFS_MAPS_H

#include <stdbool.h>
#include <stdint.h>

/* The strings last until the taker returns. */
struct maps_entry {
    uint64_t start, end, offset, inode;
    /*
     * Where the entries before this one end, if that is above `start`; otherwise `start`. The
     * kernel lists a mapping again, whole, if it has grown since the read before.
     */
    uint64_t unlisted_start;
    bool readable, writable, executable, shared, deleted;
    const char *path; /* "" for anonymous memory; without the mark of a deleted file */

    /* Only from smaps. */
    uint64_t resident_bytes;
    uint64_t private_bytes; /* that no file holds, resident or not */
    const char *flags;      /* such as " rd wr" */
};

/* Too large for a small stack. A path may have four characters for each byte. */
struct maps_buffer {
    char text[20480];
    char path[4096];
};

typedef void maps_taker(void *context, const struct maps_entry *entry);

/*
 * Reads maps, smaps or smaps_rollup. Returns 0 or a negative errno. The files of a thread that has
 * ended are empty, also if it was the main thread and the process lives on.
 */
int maps_read(const char *path, struct maps_buffer *buffer, maps_taker *take, void *context);

#endif
