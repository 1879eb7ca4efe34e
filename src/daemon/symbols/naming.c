#include "daemon/symbols/naming.h"

#include "common/io.h"
#include "daemon/sessions/runs.h"
#include "decode/names/module_symbols.h"
#include "decode/profile/fork/sharing.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_WAITING_FILES = 4096, PLACES_IN_A_JOB = 256 };

struct module_state {
    struct module_file *file; /* NULL if there is none */
    bool needs_finder;        /* the run's finder has yet to answer about it */
};

struct naming {
    struct map waiting_fds; /* by key: the descriptor plus one */
    struct array modules;   /* by row */
    size_t next_location;
    uint64_t submitted, completed; /* jobs */

    /* While the finder is asked about the module of the next location. */
    struct session *waiting; /* retained; NULL otherwise */
    struct debug_waiter waiter;
    struct message answered;
};

struct place {
    struct module_file *file;
    uint64_t key, offset;
    bool is_asked;
    /* The first place of each file holds the answer for all of them. */
    bool has_answer;
    enum symbolizer_outcome outcome;
    struct symbol_answer answer;
};

/* Goes to the symbolizer, and comes back to the session as a message. */
struct job {
    struct work work;
    struct message message;
    struct session *session;
    size_t count;
    struct place places[PLACES_IN_A_JOB];
};

void naming_add_file(struct session *session, uint64_t key, int fd)
{
    struct map *fds = &((struct naming *)session_feature(session, &naming_feature))->waiting_fds;
    if (fds->count >= MAX_WAITING_FILES || map_get(fds, key) ||
        !map_put(fds, key, (uint64_t)fd + 1))
        close(fd);
}

static void inject_frames(struct session *session, uint64_t key, const struct symbol_query *query,
                          struct symbol_answer *answer)
{
    size_t previous = SIZE_MAX;
    uint64_t depth = 0;
    for (struct symbol frame; symbol_answer_next(answer, &frame) && frame.index < query->count;
         previous = frame.index) {
        depth = frame.index == previous ? depth + 1 : 0;
        char text[EVENT_MAX_TEXT];
        int size = snprintf(text, sizeof text, "%.*s%c%.*s", EVENT_MAX_TEXT - PATH_MAX - 2,
                            frame.name, '\0', PATH_MAX, frame.file);
        session_inject(session,
                       (struct event){.kind = EVENT_SYMBOL,
                                      .field = {key, query->addresses[frame.index], depth,
                                                frame.line, frame.inlined ? SYMBOL_INLINED : 0},
                                      .text = text,
                                      .text_size = (size_t)size});
    }
}

static void warn_of_missing_file(struct session *session, const char *path)
{
    session_warn(session, false,
                 "some functions of %s have no names: the file was replaced or removed before it "
                 "was read, or could not be opened",
                 path);
}

/* Asks about all of the job's places that are in this file. */
static struct symbol_query query_for(struct job *job, const struct module_file *file,
                                     uint64_t offsets[PLACES_IN_A_JOB])
{
    struct symbol_query query = {SYMBOLS_FRAMES, .addresses = offsets};
    for (struct place *place = job->places; place < job->places + job->count; place++) {
        if (place->file == file) {
            offsets[query.count++] = place->offset;
            place->is_asked = true;
        }
    }
    return query;
}

static void take_answer(struct job *job, struct place *first)
{
    struct session *session = job->session;
    if (first->outcome == SYMBOLIZER_CHANGED)
        warn_of_missing_file(session, symbolizer_path(first->file));
    else if (first->outcome != SYMBOLIZER_DONE)
        session_warn(session, false,
                     "some functions of %s have no %s: the daemon was short of memory or "
                     "descriptors, or the file is damaged",
                     symbolizer_path(first->file),
                     first->outcome == SYMBOLIZER_FAILED ? "names" : "lines");
    else if (first->answer.loss)
        session_warn(session, false, "some frames of %s %s; --symbols can add what is missing",
                     symbolizer_path(first->file), debug_loss_text(first->answer.loss));
    uint64_t offsets[PLACES_IN_A_JOB];
    struct symbol_query query = query_for(job, first->file, offsets);
    inject_frames(session, first->key, &query, &first->answer);
    array_deinit(&first->answer.bytes);
}

static void take_answers(struct message *message)
{
    struct job *job = CONTAINER_OF(message, struct job, message);
    struct session *session = job->session;
    for (struct place *place = job->places; place < job->places + job->count; place++) {
        if (place->has_answer)
            take_answer(job, place);
    }
    free(job);
    ((struct naming *)session_feature(session, &naming_feature))->completed++;
    session_notify(session);
}

static void look_up(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    struct session *session = job->session;
    for (struct place *place = job->places; place < job->places + job->count; place++) {
        if (place->is_asked)
            continue;
        uint64_t offsets[PLACES_IN_A_JOB];
        struct symbol_query query = query_for(job, place->file, offsets);
        place->outcome =
            symbolizer_look_up(session->daemon->symbolizer, place->file, &query, &place->answer);
        place->has_answer = true;
    }
    session_send(session, &job->message);
    session_release(session);
}

static bool is_busy(const void *state)
{
    const struct naming *naming = state;
    return naming->waiting || naming->completed < naming->submitted;
}

static struct debug_module describe(const struct profile *profile, const struct module_row *module,
                                    const struct module_file *file)
{
    return (struct debug_module){module->key, module->head_size, texts_get(profile, module->path),
                                 texts_get(profile, module->build_id),
                                 file ? symbolizer_module(file).fd : -1};
}

/* Takes `file`, and returns it or one that has the answer's debug files. */
static struct module_file *add_debug_files(const struct session *session, struct module_file *file,
                                           const struct debug_module *module,
                                           const struct debug_answer *answer)
{
    struct symbolizer *symbolizer = session->daemon->symbolizer;
    struct module_file *better =
        answer->files ? symbolizer_open_with(symbolizer, session->uid, module, answer->files)
                      : NULL;
    if (better && file)
        symbolizer_close(symbolizer, file);
    return better ?: file;
}

struct module_file *naming_await_debug_file(const struct session *session, struct module_file *file,
                                            bool is_urgent)
{
    struct debug_finder *finder = run_finder(session->run);
    if (!finder || !file)
        return file;
    struct debug_module module = symbolizer_module(file);
    return add_debug_files(session, file, &module, debug_finder_await(finder, &module, is_urgent));
}

static void tick(struct session *session, void *state, bool asked);

static void go_on(struct message *message)
{
    struct naming *naming = CONTAINER_OF(message, struct naming, answered);
    struct session *session = naming->waiting;
    naming->waiting = NULL;
    tick(session, naming, false);
    session_notify(session);
}

static void wake(struct debug_waiter *waiter)
{
    struct naming *naming = CONTAINER_OF(waiter, struct naming, waiter);
    struct session *session = naming->waiting;
    naming->answered.deliver = go_on;
    session_send(session, &naming->answered);
    session_release(session);
}

/* False if the answer is still to come. No later location is named until then. */
static bool ask_finder(struct session *session, struct naming *naming, const struct module_row *row,
                       struct module_state *state)
{
    struct debug_module module = describe(session->profile, row, state->file);
    naming->waiting = session_retain(session);
    naming->waiter.wake = wake;
    const struct debug_answer *answer =
        debug_finder_ask(run_finder(session->run), &module, &naming->waiter);
    if (!answer)
        return false;
    naming->waiting = NULL;
    session_release(session);
    *state = (struct module_state){.file = add_debug_files(session, state->file, &module, answer)};
    if (answer->trouble)
        session_warn(session, false, "%s", answer->trouble);
    return true;
}

static void open_new_modules(struct session *session, struct naming *naming)
{
    const struct array *modules = &session->profile->stacks->modules;
    while (naming->modules.count < modules->count) {
        const struct module_row *module =
            ARRAY_AT(modules, struct module_row, naming->modules.count);
        struct module_state *state = ARRAY_PUSH(&naming->modules, struct module_state);
        if (!state)
            return;
        struct module_request request = {session->uid, module->key, module->head_size,
                                         texts_get(session->profile, module->path),
                                         (int)map_remove(&naming->waiting_fds, module->key) - 1};
        state->file = symbolizer_open(session->daemon->symbolizer, &request);
        struct debug_finder *finder = run_finder(session->run);
        if ((state->needs_finder = finder && module_symbols_has_file(session->profile, module))) {
            struct debug_module described = describe(session->profile, module, NULL);
            debug_finder_note(finder, &described);
        }
    }
}

/* False if it has no file, or has its names already, as an inherited one may. */
static bool next_place(struct session *session, struct naming *naming, struct place *out)
{
    const struct stacks *stacks = session->profile->stacks;
    const struct location_row *location = SHARING_ROW(session->profile, &stacks->locations,
                                                      struct location_row, naming->next_location++);
    struct module_state *state =
        TABLE_ROW(&naming->modules, struct module_state, location->module - 1);
    if (!state)
        return false;
    const struct module_row *module =
        ARRAY_AT(&stacks->modules, struct module_row, location->module - 1);
    if (layered_map_get(&stacks->named_places, stacks_place(module->key, location->offset)) ==
        NAMED_BY_OWN_EVENTS)
        return false;
    if (state->needs_finder && !ask_finder(session, naming, module, state)) {
        naming->next_location--;
        return false;
    }
    if (!state->file && session->collector && module_symbols_has_file(session->profile, module))
        warn_of_missing_file(session, texts_get(session->profile, module->path));
    *out = (struct place){state->file, module->key, .offset = location->offset};
    return state->file;
}

static bool has_next(const struct naming *naming, const struct stacks *stacks)
{
    return !naming->waiting && naming->next_location < stacks->locations.count;
}

static void tick(struct session *session, void *state, bool asked)
{
    (void)asked;
    struct naming *naming = state;
    const struct stacks *stacks = session->profile->stacks;
    open_new_modules(session, naming);
    for (struct job *job; has_next(naming, stacks) && (job = malloc(sizeof *job));) {
        job->count = 0;
        while (job->count < PLACES_IN_A_JOB && has_next(naming, stacks))
            job->count += next_place(session, naming, &job->places[job->count]);
        if (!job->count) {
            free(job);
            return;
        }
        job->work.run = look_up;
        job->message.deliver = take_answers;
        job->session = session_retain(session);
        naming->submitted++;
        symbolizer_submit(session->daemon->symbolizer, &job->work);
    }
}

static void settle(struct session *session, void *state)
{
    const struct naming *naming = state;
    if (session->collector)
        tick(session, state, true);
    for (size_t wanted = naming->waiting ? session->profile->stacks->locations.count : 0;
         naming->waiting && naming->next_location < wanted;)
        session_wait(session, NO_DEADLINE);
    /* Each wait lets more locations in, so a busy program could keep this going for ever. */
    for (int round = 0; round < 3; round++) {
        for (uint64_t wanted = naming->submitted; naming->completed < wanted;)
            session_wait(session, NO_DEADLINE);
    }
}

static void deinit(struct session *session, void *state)
{
    struct naming *naming = state;
    MAP_EACH (&naming->waiting_fds, entry) {
        if (entry->value)
            close((int)entry->value - 1);
    }
    map_deinit(&naming->waiting_fds);
    ARRAY_EACH (&naming->modules, struct module_state, module) {
        if (module->file)
            symbolizer_close(session->daemon->symbolizer, module->file);
    }
    array_deinit(&naming->modules);
}

const struct feature naming_feature = {sizeof(struct naming), .tick = tick, .settle = settle,
                                       .is_busy = is_busy, .deinit = deinit};
