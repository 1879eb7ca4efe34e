#include "daemon/sessions/unprofiled.h"

#include "daemon/sessions/runs.h"
#include "daemon/sessions/session.h"

#include <stdio.h>

enum { MAX_AWAITED = 4096, MAX_MISSING = 1024 };

struct program {
    uint64_t key, since_ns, count;
    bool hides_descendants;
    char name[NAME_MAX + 1], cause[160];
};

static uint64_t key_of(uint64_t pid, bool is_parent)
{
    return pid << 1 | is_parent;
}

void unprofiled_deinit(struct unprofiled *unprofiled)
{
    map_deinit(&unprofiled->starts);
    array_deinit(&unprofiled->awaited);
    array_deinit(&unprofiled->missing);
}

static void give_up_on(struct unprofiled *unprofiled, const struct program *program)
{
    ARRAY_EACH (&unprofiled->missing, struct program, known) {
        if (strcmp(known->name, program->name) == 0 && strcmp(known->cause, program->cause) == 0) {
            known->count += program->count;
            return;
        }
    }
    unprofiled->overflowed |= unprofiled->missing.count >= MAX_MISSING ||
                              !array_append(&unprofiled->missing, sizeof *program, program, 1);
}

/* One with a known cause stays: a hello with its pid is from what it has gone on to run. */
static bool has_started(const struct unprofiled *unprofiled, const struct program *program)
{
    return !program->cause[0] && map_get(&unprofiled->starts, program->key) >= program->since_ns;
}

/* Also drops the one that `failed` takes back, unless that is NULL. */
static void drop_settled(struct unprofiled *unprofiled, const struct program *failed)
{
    for (size_t i = unprofiled->awaited.count; i-- > 0;) {
        const struct program *program = ARRAY_AT(&unprofiled->awaited, struct program, i);
        if (has_started(unprofiled, program) ||
            (failed && failed->key == program->key && failed->since_ns == program->since_ns))
            array_remove(&unprofiled->awaited, sizeof *program, i, 1);
    }
}

static void await(struct unprofiled *unprofiled, const struct program *program)
{
    if (unprofiled->awaited.count == MAX_AWAITED) {
        give_up_on(unprofiled, unprofiled->awaited.items);
        array_remove(&unprofiled->awaited, sizeof *program, 0, 1);
    }
    unprofiled->overflowed |= !array_append(&unprofiled->awaited, sizeof *program, program, 1);
}

static void watch(struct session *session, void *state, const struct event *event)
{
    (void)state;
    if (event->kind != EVENT_EXEC || !session->run)
        return;
    uint64_t flags = event->field[EXEC_FLAGS];
    struct program program = {key_of(event->field[EXEC_PID], flags & EXEC_PID_IS_PARENT),
                              event->field[EXEC_MONOTONIC_NS], .count = 1,
                              .hides_descendants = flags & EXEC_HIDES_DESCENDANTS};
    size_t cause_size;
    const char *cause = event_second_text(event, &cause_size);
    snprintf(program.name, sizeof program.name, "%.*s", (int)event->text_size, event->text);
    snprintf(program.cause, sizeof program.cause, "%.*s", (int)cause_size, cause);

    struct unprofiled *unprofiled = &session->run->unprofiled;
    pthread_mutex_lock(&unprofiled->lock);
    if (flags & EXEC_FAILED)
        drop_settled(unprofiled, &program);
    else if (!has_started(unprofiled, &program))
        await(unprofiled, &program);
    pthread_mutex_unlock(&unprofiled->lock);
}

const struct feature unprofiled_feature = {.watch = watch};

void unprofiled_note_hello(struct run *run, const uint64_t *process, uint64_t start_ns)
{
    if (!run || !start_ns || process[PROCESS_PARENT_KEY])
        return;
    struct unprofiled *unprofiled = &run->unprofiled;
    pthread_mutex_lock(&unprofiled->lock);
    for (int is_parent = 0; is_parent < 2; is_parent++) {
        uint64_t key = key_of(process[is_parent ? PROCESS_PPID : PROCESS_PID], is_parent);
        map_put(&unprofiled->starts, key, MAX(start_ns, map_get(&unprofiled->starts, key)));
    }
    drop_settled(unprofiled, NULL);
    pthread_mutex_unlock(&unprofiled->lock);
}

void unprofiled_note(struct run *run, const char *name, const char *cause, bool hides_descendants)
{
    if (!run)
        return;
    struct program program = {.count = 1, .hides_descendants = hides_descendants};
    snprintf(program.name, sizeof program.name, "%s", name);
    snprintf(program.cause, sizeof program.cause, "%s", cause);
    pthread_mutex_lock(&run->unprofiled.lock);
    give_up_on(&run->unprofiled, &program);
    pthread_mutex_unlock(&run->unprofiled.lock);
}

bool unprofiled_awaits(struct run *run)
{
    bool awaits = false;
    pthread_mutex_lock(&run->unprofiled.lock);
    ARRAY_EACH (&run->unprofiled.awaited, const struct program, program)
        awaits |= !program->cause[0];
    pthread_mutex_unlock(&run->unprofiled.lock);
    return awaits;
}

static void describe(const struct program *program, cJSON *list)
{
    cJSON *item = json_add_object(list, NULL);
    json_add_text(item, "name", program->name);
    json_add_text(item, "cause", program->cause[0] ? program->cause : NULL);
    json_add_u64(item, "count", program->count);
    json_add_flag(item, "hides_descendants", program->hides_descendants);
}

void unprofiled_describe(struct run *run, cJSON *list)
{
    struct unprofiled *unprofiled = &run->unprofiled;
    pthread_mutex_lock(&unprofiled->lock);
    ARRAY_EACH (&unprofiled->awaited, const struct program, program)
        give_up_on(unprofiled, program);
    unprofiled->awaited.count = 0;
    ARRAY_EACH (&unprofiled->missing, const struct program, program)
        describe(program, list);
    if (unprofiled->overflowed)
        describe(&(struct program){.count = 1,
                                   .hides_descendants = true,
                                   .name = "another program",
                                   .cause = "is one of more than can be listed"},
                 list);
    pthread_mutex_unlock(&unprofiled->lock);
}
