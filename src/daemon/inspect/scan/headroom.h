#ifndef DAEMON_INSPECT_SCAN_HEADROOM_H
#define DAEMON_INSPECT_SCAN_HEADROOM_H

#include <stdint.h>
#include <sys/types.h>

/* How much more memory a process can have before the machine or one of its cgroups runs out. */
uint64_t headroom_bytes(pid_t pid);

#endif
