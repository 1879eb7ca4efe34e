#include "daemon/sessions/runs.h"

#include "common/clock.h"
#include "common/io.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

struct runs {
    pthread_mutex_t lock;
    struct run *list;
};

struct run *run_create(struct daemon *daemon, uid_t uid, const cJSON *params, struct run_page *page,
                       int answers_fd, int recording_fd)
{
    struct run_options options;
    struct run *run = run_options_init(&options, params) ? malloc(sizeof *run) : NULL;
    struct record_queue *recording = NULL;
    if (run && recording_fd >= 0)
        recording = record_queue_create(daemon->workers, recording_fd, options.max_recording_bytes);
    if (!run || (recording_fd >= 0 && !recording)) {
        free(run);
        run_options_deinit(&options);
        run_page_unmap(page);
        io_close(&answers_fd);
        io_close(&recording_fd);
        return NULL;
    }
    *run = (struct run){.daemon = daemon,
                        .uid = uid,
                        .options = options,
                        .page = page,
                        .recording = recording,
                        .has_client = true,
                        .references = 1,
                        .unprofiled.lock = PTHREAD_MUTEX_INITIALIZER,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .wait_status = -1,
                        .writing = PTHREAD_MUTEX_INITIALIZER,
                        .answers_fd = answers_fd};
    pthread_mutex_lock(&daemon->runs->lock);
    DL_APPEND(daemon->runs->list, run);
    pthread_mutex_unlock(&daemon->runs->lock);
    return run;
}

struct run *run_find(struct daemon *daemon, uint64_t key, uid_t uid)
{
    struct run *run;
    pthread_mutex_lock(&daemon->runs->lock);
    DL_FOREACH (daemon->runs->list, run) {
        if (run->options.key == key && run->uid == uid)
            break;
    }
    run_retain(run);
    pthread_mutex_unlock(&daemon->runs->lock);
    return run;
}

bool runs_await_outcome(struct daemon *daemon, uint64_t key)
{
    bool awaits = false;
    const struct run *run;
    pthread_mutex_lock(&daemon->runs->lock);
    DL_FOREACH (daemon->runs->list, run)
        awaits |= run->options.key == key && run->has_client;
    pthread_mutex_unlock(&daemon->runs->lock);
    return awaits;
}

size_t runs_count(struct daemon *daemon)
{
    size_t count;
    const struct run *run;
    pthread_mutex_lock(&daemon->runs->lock);
    DL_COUNT(daemon->runs->list, run, count);
    pthread_mutex_unlock(&daemon->runs->lock);
    return count;
}

const struct run_options *run_options(const struct run *run)
{
    static const struct run_options none;
    return run ? &run->options : &none;
}

struct run *run_retain(struct run *run)
{
    if (run)
        atomic_fetch_add(&run->references, 1);
    return run;
}

void run_release(struct run *run)
{
    if (!run)
        return;
    struct runs *runs = run->daemon->runs;
    pthread_mutex_lock(&runs->lock);
    bool was_last = atomic_fetch_sub(&run->references, 1) == 1;
    if (was_last)
        DL_DELETE(runs->list, run);
    pthread_mutex_unlock(&runs->lock);
    if (!was_last)
        return;
    run_stop_answers(run);
    record_queue_close(run->recording);
    debug_finder_release(run->finder);
    unprofiled_deinit(&run->unprofiled);
    run_page_unmap(run->page);
    run_options_deinit(&run->options);
    free(run);
}

struct debug_finder *run_finder(const struct run *run)
{
    return run ? run->finder : NULL;
}

struct record_queue *run_recording(const struct run *run)
{
    return run ? run->recording : NULL;
}

void run_describe_recording(struct run *run, cJSON *out)
{
    struct error cause;
    int rc = run_recording(run) ? record_queue_stop_cause(run->recording, &cause) : 0;
    json_add_text(out, "recording_stopped", rc < 0 ? cause.message : NULL);
    json_add_flag(out, "recording_failed", rc < 0 && rc != -EMSGSIZE);
}

void run_seal_recording(struct run *run)
{
    if (run_recording(run))
        record_queue_seal(run->recording);
}

void run_note_trouble(struct run *run, const char *format, ...)
{
    if (!run)
        return;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&run->lock);
    if (!run->trouble.message[0])
        vsnprintf(run->trouble.message, sizeof run->trouble.message, format, arguments);
    pthread_mutex_unlock(&run->lock);
    va_end(arguments);
}

void run_note_refusal(struct run *run)
{
    if (run)
        run->has_refused = true;
}

bool run_lacks_processes(const struct run *run)
{
    return run && (run->has_refused || (run->page && run->page->missed));
}

void run_note_progress(struct run *run)
{
    if (run && run->page)
        run->page->stalled = false;
}

void run_note_end(struct run *run, int wait_status)
{
    if (!run)
        return;
    pthread_mutex_lock(&run->lock);
    run->wait_status = run->client_left ? run->wait_status : wait_status;
    run->client_left = true;
    pthread_cond_broadcast(&run->changed);
    pthread_mutex_unlock(&run->lock);
}

void run_stop_answers(struct run *run)
{
    if (!run || run->answers_fd < 0)
        return;
    workers_lock(&run->writing);
    int fd = atomic_exchange(&run->answers_fd, -1);
    pthread_mutex_unlock(&run->writing);
    io_close(&fd);
}

void run_note_client_gone(struct run *run)
{
    if (!run)
        return;
    run->has_client = false;
    run_note_end(run, -1);
    run_stop_answers(run);
}

int run_wait_status(struct run *run)
{
    uint64_t deadline_ns = clock_now_ns() + NS_PER_S;
    pthread_mutex_lock(&run->lock);
    while (!run->client_left && workers_await(&run->changed, &run->lock, deadline_ns))
        continue;
    int status = run->wait_status;
    pthread_mutex_unlock(&run->lock);
    return status;
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->runs = malloc(sizeof *daemon->runs)))
        return error_memory(error);
    *daemon->runs = (struct runs){.lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

static void give_signs_of_life(struct daemon *daemon)
{
    struct run *run;
    pthread_mutex_lock(&daemon->runs->lock);
    DL_FOREACH (daemon->runs->list, run) {
        if (run->recording)
            record_queue_beat(run->recording);
        if (!run->page)
            continue;
        run->page->seconds++;
        run->page->upstream_seconds += daemon->upstream_waits > 0;
        /* For a forwarder, only an answer from upstream is progress. */
        if (!daemon->options.upstream.size)
            run_note_progress(run);
    }
    pthread_mutex_unlock(&daemon->runs->lock);
}

const struct service runs_service = {.start = start, .each_second = give_signs_of_life};
