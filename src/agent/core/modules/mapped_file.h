/* The file behind a mapping, for when its path no longer leads there. Needs the definitions lock.
 */
#ifndef AGENT_CORE_MODULES_MAPPED_FILE_H
#define AGENT_CORE_MODULES_MAPPED_FILE_H

#include "common/procfs/maps.h"

/* What the kernel says now. Valid until the next call. NULL if it is not a file, or without /proc.
 */
const struct maps_entry *mapped_file_at(const void *address);
/* Whether `fd` has that file open. `path` is the one that the kernel gives for `fd`. */
bool mapped_file_is(const struct maps_entry *mapping, int fd, const char *path);
/*
 * Opens it where it is now, through the mapping if this process has the right to, or through a
 * descriptor. `link` is NULL, or the descriptor's path by which it was loaded. -1 on failure.
 */
int mapped_file_open(const struct maps_entry *mapping, const char *link);

#endif
