#include "clients/mprof-report/tally.h"

#include <stdlib.h>

enum { MAX_THREADS = 1 << 24 };

static void time_collection(struct tally *tally, uint64_t phase, size_t generation,
                            uint64_t time_ns)
{
    __typeof__(tally->current[0]) *current = &tally->current[generation];
    if (phase == GC_START) {
        *current = (__typeof__(*current)){true, true, .since_ns = time_ns};
    } else if (phase == GC_RESTARTING && current->running && current->in_first_pause) {
        current->spent_ns = gc_elapsed(current->since_ns, time_ns);
        current->in_first_pause = false;
    } else if (phase == GC_END && current->running) {
        uint64_t ns =
            current->spent_ns +
            gc_elapsed(current->in_first_pause ? current->since_ns : tally->stopped_ns, time_ns);
        durations_add(&tally->collections[generation], ns);
        current->running = false;
    }
}

static void take_phase(struct tally *tally, const struct event *event)
{
    uint64_t phase = event->field[GC_PHASE_PHASE];
    if (phase == GC_STOPPING || phase == GC_STOPPED)
        tally->stopped_ns = event->time;
    /* When the world restarts, the event's generation is not that of the collection. */
    bool is_major = event->field[GC_PHASE_GENERATION] || phase == GC_RESTARTING;
    time_collection(tally, phase, is_major ? GC_MAJOR : GC_MINOR, event->time);
}

static void take_handle(struct tally *tally, uint64_t kind, bool created, uint64_t stack)
{
    uint64_t key = stack * TALLY_HANDLE_SUBJECTS + tally_handle_subject(kind, created);
    if (kind < HANDLE_KINDS)
        tally->out_of_memory |=
            !map_put(&tally->handle_stacks, key, map_get(&tally->handle_stacks, key) + 1);
}

static char *copy_text(struct tally *tally, const struct event *event)
{
    char *copy = strndup(event->text_size ? event->text : "", event->text_size);
    tally->out_of_memory |= !copy;
    return copy;
}

static void take_thread(struct tally *tally, const struct event *event)
{
    uint64_t id = event->field[THREAD_ID];
    struct tally_thread *thread =
        id < MAX_THREADS ? array_reach(&tally->threads, sizeof *thread, id) : NULL;
    if (!thread)
        return;
    free(thread->name);
    *thread = (struct tally_thread){event->field[THREAD_TID], copy_text(tally, event)};
}

static void take_reading(struct tally *tally, const struct event *event)
{
    struct tally_reading *reading = ARRAY_PUSH(&tally->readings, struct tally_reading);
    tally->out_of_memory |= !reading;
    if (!reading)
        return;
    *reading = (struct tally_reading){event->field[COUNTER_ID], .time_ns = event->time};
    if (event->kind == EVENT_COUNTER_TEXT)
        reading->text = copy_text(tally, event);
    else
        reading->value = event->field[COUNTER_VALUE_BITS];
}

static void take_rare(struct tally *tally, const struct event *event)
{
    const uint64_t *field = event->field;
    if (event->kind == EVENT_GC_PHASE)
        take_phase(tally, event);
    else if (event->kind == EVENT_HANDLE)
        take_handle(tally, field[HANDLE_KIND], true, field[HANDLE_STACK]);
    else if (event->kind == EVENT_HANDLE_FREE)
        take_handle(tally, field[HANDLE_FREE_KIND], false, field[HANDLE_FREE_STACK]);
    else if (event->kind == EVENT_THREAD)
        take_thread(tally, event);
    else if ((event->kind == EVENT_COUNTER_VALUE || event->kind == EVENT_COUNTER_TEXT) &&
             tally->keeps_readings)
        take_reading(tally, event);
}

void tally_take(struct tally *tally, const struct event *events, size_t count)
{
    static const bool is_frequent[KIND_LIMIT] = {
        [EVENT_OBJECT] = true, [EVENT_ENTER] = true, [EVENT_LEAVE] = true, [EVENT_GC_MOVE] = true};
    uint64_t moves = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned kind = events[i].kind;
        if (LIKELY(is_frequent[kind]))
            moves += kind == EVENT_GC_MOVE;
        else if (tally_is_walk(kind))
            i += tally_take_walk(tally, events + i, count - i) - 1;
        else
            take_rare(tally, &events[i]);
    }
    tally->moves += moves;
}

void tally_deinit(struct tally *tally)
{
    ARRAY_EACH (&tally->threads, struct tally_thread, thread)
        free(thread->name);
    ARRAY_EACH (&tally->readings, struct tally_reading, reading)
        free(reading->text);
    ARRAY_EACH (&tally->shots, struct shot, shot) {
        array_deinit(&shot->classes);
        array_deinit(&shot->referrers);
    }
    map_deinit(&tally->handle_stacks);
    array_deinit(&tally->threads);
    array_deinit(&tally->readings);
    array_deinit(&tally->shots);
    tally_walk_deinit(&tally->walk);
}
