/* The memory that this image shares with the daemon: the control page, then lanes and buffers. */
#ifndef AGENT_CORE_STREAM_LANE_MEMORY_H
#define AGENT_CORE_STREAM_LANE_MEMORY_H

#include "protocol/shared.h"

#include <stddef.h>

/* Returns the memfd, for the caller to close, or -1 with errno set. */
int lane_memory_create(struct shared_control **control);
/* Unmaps the lanes. The control page stays readable, with a mode of 0. */
void lane_memory_destroy(void);

/* These two take one caller at a time, and give NULL if there is no more. */

/* `size` includes the header, which the buffer follows. */
struct shared_lane *lane_memory_add_lane(size_t size, uint32_t *number);
/* Of SHARED_LANE_CAPACITY bytes. */
uint8_t *lane_memory_add_buffer(uint32_t *offset);

#endif
