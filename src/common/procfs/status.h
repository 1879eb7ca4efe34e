/* A thread's status file in /proc. Does not allocate. */
#ifndef COMMON_PROCFS_STATUS_H
#define COMMON_PROCFS_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Empty if the thread has gone. It lacks the groups, and may lack the lists of processors at the
 * end. */
struct status {
    char text[3072];
};

bool status_read_file(const char *path, struct status *status);
bool status_read(pid_t tid, struct status *status);
/* The last number on the line, or 0. For "NSpid" that is the id that the thread knows itself by. */
uint64_t status_number(const struct status *status, const char *label, int base);
/* Reads the file for one decimal number. */
uint64_t status_read_number(pid_t tid, const char *label);
/* R, S, D, T and so on; X if it has gone. */
char status_state(const struct status *status);
bool status_has_capability(const struct status *status, int capability);

#endif
