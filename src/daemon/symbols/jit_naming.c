#include "daemon/symbols/jit_naming.h"

#include "common/clock.h"
#include "common/hash.h"
#include "common/io.h"
#include "daemon/symbols/perf_map_index.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define PERIOD_NS (100 * NS_PER_MS)

/* A location without a name. */
struct code {
    uint64_t module_key, offset, address;
    uint64_t first_byte, bytes, tail; /* as in JIT_CODE */
    bool is_unlisted;                 /* it had no line when it was met, so a later one names it */
};

/* Its name follows it, with a NUL. */
struct named {
    uint64_t module_key, offset;
};

struct batch {
    struct array codes;
    struct array gone_offsets;
};

/* One job at a time reads the file, and comes back to the session as a message. */
struct jit_naming {
    bool is_announced, has_folder, has_warned;
    bool is_over; /* the session has ended, and its last job has begun */
    uint64_t module_key, blocked_module, blocked_key;
    struct perf_map_source source; /* fixed once it is announced and has a folder */
    struct batch incoming;
    uint64_t started, finished, next_ns;
    _Atomic bool has_waiting;

    /* While a job is under way, these are its own. */
    struct work work;
    struct message message;
    struct session *session;
    bool is_asked;
    struct batch taken;
    struct array names; /* bytes: each a struct named */
    const char *trouble;

    pthread_mutex_t lock; /* for the rest, which jit_naming_blocked_frame uses too */
    struct perf_map_index index;
    struct array waiting; /* of struct code */
    struct map gone, blocked_offsets;
    bool has_untried_lines;
};

static bool add_name(struct jit_naming *naming, const struct code *code,
                     const struct perf_map_entry *line)
{
    char name[PERF_MAP_MAX_NAME];
    if (!perf_map_index_name(&naming->index, line, name))
        return false;
    struct named named = {code->module_key, code->offset};
    size_t size = strlen(name) + 1;
    return array_reserve(&naming->names, 1, sizeof named + size) &&
           array_append(&naming->names, 1, &named, sizeof named) &&
           array_append(&naming->names, 1, name, size);
}

/* Returns whether the code goes on waiting for a name. */
static bool try_to_name(struct jit_naming *naming, struct code *code, bool uses_later_lines)
{
    bool is_gone = code->module_key == naming->module_key && map_get(&naming->gone, code->offset);
    if (code->is_unlisted && (is_gone || !uses_later_lines))
        return !is_gone;
    if (!perf_map_index_continues(&naming->index, code->bytes, code->tail)) {
        /* The line that named it may have been in contents that are lost. */
        if (!code->is_unlisted && code->first_byte < code->bytes)
            return false;
        code->first_byte = code->bytes = 0;
    }
    struct perf_map_match match =
        perf_map_index_find(&naming->index, code->address, code->first_byte, code->bytes);
    code->is_unlisted = !match.earlier;
    const struct perf_map_entry *line = match.earlier                  ? match.earlier
                                        : uses_later_lines && !is_gone ? match.later
                                                                       : NULL;
    return !line || !add_name(naming, code, line);
}

static bool update(struct jit_naming *naming)
{
    bool has_grown = perf_map_index_update(&naming->index, &naming->source);
    naming->has_untried_lines |= has_grown;
    return has_grown;
}

static void name_waiting(struct jit_naming *naming)
{
    ARRAY_EACH (&naming->taken.gone_offsets, const uint64_t, offset)
        map_put(&naming->gone, *offset, 1);
    array_append(&naming->waiting, sizeof(struct code), naming->taken.codes.items,
                 naming->taken.codes.count);
    naming->has_untried_lines |= naming->taken.codes.count > 0;
    naming->taken.codes.count = naming->taken.gone_offsets.count = 0;
    /* The agent gets until the next job to say which code is no longer what a new line names. */
    bool uses_later_lines = (!update(naming) || naming->is_asked) && naming->has_untried_lines;
    naming->has_untried_lines &= !uses_later_lines;
    size_t kept = 0;
    ARRAY_EACH (&naming->waiting, struct code, code) {
        if (try_to_name(naming, code, uses_later_lines))
            *ARRAY_AT(&naming->waiting, struct code, kept++) = *code;
    }
    naming->waiting.count = kept;
    naming->has_waiting = kept;
    naming->trouble = naming->index.trouble;
}

static void run_job(struct work *work)
{
    struct jit_naming *naming = CONTAINER_OF(work, struct jit_naming, work);
    struct session *session = naming->session;
    pthread_mutex_lock(&naming->lock);
    name_waiting(naming);
    pthread_mutex_unlock(&naming->lock);
    session_send(session, &naming->message);
    session_release(session);
}

uint64_t jit_naming_blocked_frame(struct jit_naming *naming, uint64_t address)
{
    pthread_mutex_lock(&naming->lock);
    update(naming);
    const struct perf_map_reader *reader = &naming->index.reader;
    const struct perf_map_entry *line =
        perf_map_index_find(&naming->index, address, 0, reader->size).earlier;
    char name[PERF_MAP_MAX_NAME];
    uint64_t offset = address;
    if (line && perf_map_index_name(&naming->index, line, name))
        offset = (hash_text(name, 0) | JIT_OFFSET_IS_NUMBER) & LOCATION_OFFSET_MASK;
    struct code code = {naming->blocked_key, offset, address, 0, reader->size, reader->tail, false};
    if (!map_get(&naming->blocked_offsets, offset) &&
        array_append(&naming->waiting, sizeof code, &code, 1)) {
        map_put(&naming->blocked_offsets, offset, 1);
        naming->has_waiting = naming->has_untried_lines = true;
    }
    pthread_mutex_unlock(&naming->lock);
    return location_key(naming->blocked_module, offset);
}

/* The rest is called with the session's lock. */

static void take_names(struct message *message)
{
    struct jit_naming *naming = CONTAINER_OF(message, struct jit_naming, message);
    struct session *session = naming->session;
    for (size_t at = 0; at < naming->names.count;) {
        struct named named;
        memcpy(&named, ARRAY_AT(&naming->names, char, at), sizeof named);
        const char *name = ARRAY_AT(&naming->names, char, at + sizeof named);
        size_t size = strlen(name) + 1;
        session_inject(session, (struct event){.kind = EVENT_SYMBOL,
                                               .field = {named.module_key, named.offset},
                                               .text = name,
                                               .text_size = size});
        at += sizeof named + size;
    }
    array_deinit(&naming->names);
    if (naming->trouble && !naming->has_warned) {
        naming->has_warned = true;
        session_warn(session, false,
                     "generated code lacks the names in " PERF_MAP_FOLDER "/" PERF_MAP_NAME ": %s",
                     naming->source.pid, naming->trouble);
    }
    naming->next_ns = clock_now_ns() + PERIOD_NS;
    naming->finished++;
    session_notify(session);
}

/* The agent cannot send it once the program has closed its socket. */
static void find_folder(struct session *session)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/root" PERF_MAP_FOLDER,
             (int)session->process[PROCESS_PID]);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        jit_naming_add_folder(session, fd);
}

/* False if there can be no job now, or need be none. */
static bool prepare_job(struct session *session, struct jit_naming *naming, bool is_asked)
{
    if (naming->is_over || naming->finished < naming->started ||
        !(naming->has_waiting || naming->incoming.codes.count))
        return false;
    if (!naming->has_folder && session->phase == SESSION_RUNNING)
        find_folder(session);
    if (!naming->has_folder)
        return false;
    naming->is_over = is_asked && session->phase != SESSION_RUNNING;
    struct batch empty = naming->taken;
    naming->taken = naming->incoming;
    naming->incoming = empty;
    naming->started++;
    naming->is_asked = is_asked;
    naming->work = (struct work){run_job, .rank = RANK_JOB};
    naming->message.deliver = take_names;
    naming->session = session_retain(session);
    return true;
}

static void tick(struct session *session, void *state, bool asked)
{
    struct jit_naming *naming = state;
    if (naming->is_announced && !asked && clock_now_ns() >= naming->next_ns &&
        prepare_job(session, naming, false))
        workers_submit(session->daemon->workers, &naming->work);
}

static void await_job(struct session *session, const struct jit_naming *naming)
{
    for (uint64_t wanted = naming->started; naming->finished < wanted;)
        session_wait(session, NO_DEADLINE);
}

static void settle(struct session *session, void *state)
{
    struct jit_naming *naming = state;
    /* A job that begins while we wait may not be one that uses the latest lines. */
    do
        await_job(session, naming);
    while (naming->finished < naming->started && !naming->is_asked);
    if (prepare_job(session, naming, true)) {
        /* On this thread, which would only wait. */
        session_unlock(session);
        run_job(&naming->work);
        session_lock(session);
    }
    await_job(session, naming);
}

static void take_announcement(const struct session *session, struct jit_naming *naming,
                              const uint64_t *field)
{
    struct perf_map_source *source = &naming->source;
    source->pid = (unsigned)field[PERF_MAP_PID];
    source->stale_bytes = field[PERF_MAP_STALE_BYTES];
    source->stale_tail = field[PERF_MAP_STALE_TAIL];
    source->owners[0] = session->uid;
    /* Root may have become another user. */
    source->owners[1] = session->uid ? session->uid : (uid_t)field[PERF_MAP_UID];
    /* Tools give the file to root for perf's sake. A daemon must not read that for a guest. */
    source->owners[2] = daemon_lets_see(session->uid, geteuid()) ? 0 : session->uid;
    naming->module_key = field[PERF_MAP_MODULE_KEY];
    naming->blocked_module = field[PERF_MAP_BLOCKED_MODULE];
    naming->blocked_key = field[PERF_MAP_BLOCKED_KEY];
    naming->is_announced = true;
}

static void watch(struct session *session, void *state, const struct event *event)
{
    struct jit_naming *naming = state;
    const uint64_t *field = event->field;
    if (event->kind == EVENT_PERF_MAP && session->collector && !naming->is_announced) {
        take_announcement(session, naming, field);
    } else if (event->kind == EVENT_JIT_CODE && naming->is_announced) {
        struct code code = {naming->module_key,      field[JIT_CODE_OFFSET],
                            field[JIT_CODE_ADDRESS], field[JIT_CODE_FIRST_BYTE],
                            field[JIT_CODE_BYTES],   .tail = field[JIT_CODE_TAIL]};
        array_append(&naming->incoming.codes, sizeof code, &code, 1);
    } else if (event->kind == EVENT_JIT_GONE && naming->is_announced) {
        array_append(&naming->incoming.gone_offsets, sizeof *field, &field[JIT_GONE_OFFSET], 1);
    }
}

void jit_naming_add_folder(struct session *session, int fd)
{
    struct jit_naming *naming = session_feature(session, &jit_naming_feature);
    if (naming->has_folder)
        close(fd);
    else
        naming->source.folder = fd;
    naming->has_folder = true;
}

struct jit_naming *jit_naming_for_blocked(struct session *session)
{
    struct jit_naming *naming = session_feature(session, &jit_naming_feature);
    return naming->has_folder && naming->blocked_module ? naming : NULL;
}

static bool is_busy(const void *state)
{
    const struct jit_naming *naming = state;
    return naming->finished < naming->started;
}

static void deinit(struct session *session, void *state)
{
    (void)session;
    struct jit_naming *naming = state;
    naming->is_over = true;
    if (naming->has_folder)
        close(naming->source.folder);
    perf_map_index_deinit(&naming->index);
    struct array *arrays[] = {&naming->incoming.codes, &naming->incoming.gone_offsets,
                              &naming->taken.codes, &naming->taken.gone_offsets, &naming->waiting};
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        array_deinit(arrays[i]);
    map_deinit(&naming->gone);
    map_deinit(&naming->blocked_offsets);
}

const struct feature jit_naming_feature = {
    sizeof(struct jit_naming), .watch = watch,     .tick = tick,
    .settle = settle,          .is_busy = is_busy, .deinit = deinit};
