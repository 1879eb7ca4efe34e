/* Finds out how a process that is not our child has ended. */
#ifndef DAEMON_SOURCES_ENDING_H
#define DAEMON_SOURCES_ENDING_H

#include <sys/types.h>

/* As from waitpid, or -1 if the kernel will not say. */
int ending_wait_status(int pidfd, pid_t pid);

#endif
