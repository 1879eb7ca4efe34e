#include "agent/core/lane.h"

#include "agent/core/link.h"

enum { RESERVE = 4 * CODEC_SLACK };

static void begin_block(struct lane *lane)
{
    uint64_t position = atomic_load(&lane->shared->end);
    /* The collector rereads `start` after its copy, and so learns that the copy is torn. */
    atomic_store(&lane->shared->start, position);
    lane->bias = position - (uintptr_t)lane->shared->data;
    lane->limit = lane->shared->data + SHARED_LANE_CAPACITY - RESERVE;
    lane->first_tick = lane->codec.time;
    lane_commit(lane, codec_put_begin(&lane->codec, lane->shared->data, lane->codec.thread,
                                      lane->codec.time));
}

bool lane_open(struct lane *lane)
{
    lane->shared = link_add_lane(&lane->number);
    if (lane->shared)
        begin_block(lane);
    return lane->shared;
}

bool lane_make_room(struct lane *lane, size_t extra)
{
    if (!lane->shared)
        return false;
    if (lane->limit - lane->cursor > (ptrdiff_t)extra)
        return true;
    struct frame frame = {.kind = FRAME_LANE,
                          .stream = lane->number,
                          .position = (uintptr_t)lane->shared->data + lane->bias,
                          .first_time = lane->first_tick,
                          .last_time = lane->codec.time,
                          .size = (uint32_t)(lane->cursor - lane->shared->data)};
    if (!link_send(&frame, lane->shared->data, -1, lane->shared))
        return false;
    begin_block(lane);
    return true;
}

bool lane_write(struct lane *lane, const struct event *event)
{
    if (!lane_make_room(lane,
                        event->text_size < EVENT_MAX_TEXT ? event->text_size : EVENT_MAX_TEXT))
        return false;
    lane_commit(lane, codec_put_event(&lane->codec, lane->cursor, event));
    return true;
}

void lane_repair(struct lane *lane)
{
    if (!lane->shared)
        return;
    uint64_t size = atomic_load(&lane->shared->end) - atomic_load(&lane->shared->start);
    if (!size) {
        begin_block(lane);
        return;
    }
    /* The codec may be ahead of the lane, so both ends start afresh: here, or in the next block. */
    lane->cursor = lane->shared->data + size;
    if (lane_has_room(lane))
        lane_commit(lane, codec_put_begin(&lane->codec, lane->cursor, lane->codec.thread,
                                          lane->codec.time));
}
