/*
 * Turns an agent's lanes into one ordered stream. Bytes may come in pieces of any size. A cut
 * yields the events up to a tick, with their times in nanoseconds; later ones wait for the next.
 * Events are in the order of their ticks, and those of one tick in the order of their lanes.
 */
#ifndef DECODE_STREAM_MERGER_H
#define DECODE_STREAM_MERGER_H

#include "common/workers.h"
#include "decode/packed.h"

/* Bytes of one lane. Only events from the far future, which no cut takes, could come to more. */
enum { MERGER_MAX_WAITING = 64 << 20 };

struct merger;

/* `start_tick` is time 0. `workers` may be NULL. NULL when out of memory. */
struct merger *merger_create(uint64_t start_tick, struct workers *workers, struct packed_sink sink);
void merger_destroy(struct merger *merger);

/* How many of the lane's bytes the merger has had. */
uint64_t merger_position(const struct merger *merger, uint32_t lane);
/* Bytes that it has had already are skipped. False if some are missing, or memory is short. */
bool merger_add(struct merger *merger, uint32_t lane, uint64_t position, const uint8_t *bytes,
                size_t size);

/* `tick` was read at `time_ns`. False if a lane held something that is not an event. */
bool merger_cut(struct merger *merger, uint64_t tick, uint64_t time_ns);
/* After the last cut: dates it back to when the process ended, if its events allow. */
void merger_date_back(struct merger *merger, uint64_t time_ns);
/* Puts an event of the daemon's own after the last cut. */
void merger_inject(struct merger *merger, struct event event);

#endif
