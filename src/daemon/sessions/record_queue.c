#include "daemon/sessions/record_queue.h"

#include "daemon/reactor.h"
#include "decode/stream/blocks.h"
#include "decode/stream/recorder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum {
    PATIENCE_S = 10,
    MAX_QUEUED_BYTES = 8 << 20,
    /* Beyond this, sessions compress for themselves: many at once, and more then fits. */
    MAX_RAW_BYTES = 2 << 20,
};

/* A block, or one of the frames that the recorder makes itself: OPENING or SEAL. */
struct entry {
    struct frame frame;
    const void *payload;
    struct record_tally *tally;
    void *memory; /* that holds the entry and its payload; NULL if they are the caller's */
    size_t memory_size;
    struct entry *prev, *next;
};

struct record_queue {
    struct work work;
    struct workers *workers;
    _Atomic int error; /* the first, as a negative errno */

    pthread_mutex_t lock; /* guards this group, and is not held during a write */
    pthread_cond_t progress;
    struct entry *entries;
    struct entry *held; /* that wait for room */
    struct entry opening;
    size_t bytes;
    bool is_opened, is_closed, has_job, is_writing;

    /* For the thread that has set `is_writing`. */
    struct recorder recorder;
    struct block_packer packer;
};

static void note_result(struct record_queue *queue, int rc)
{
    if (rc < 0)
        atomic_compare_exchange_strong(&queue->error, &(int){0}, rc);
}

static void write_entry(struct record_queue *queue, struct entry *entry)
{
    note_result(queue, recorder_open(&queue->recorder));
    if (entry->frame.kind == FRAME_SEAL)
        note_result(queue, recorder_seal(&queue->recorder));
    if (!frame_holds_events(&entry->frame))
        return;
    const void *payload = block_compress(&queue->packer, &entry->frame, entry->payload);
    note_result(queue, recorder_write(&queue->recorder, &entry->frame, payload));
}

/*
 * With the lock, and with entries in the queue. Whoever has to wait writes if nobody else does,
 * since the job may have no thread yet, and the caller may be a job itself.
 */
static void advance(struct record_queue *queue)
{
    if (queue->is_writing) {
        workers_await(&queue->progress, &queue->lock, NO_DEADLINE);
        return;
    }
    struct entry *entry = queue->entries;
    queue->is_writing = true;
    pthread_mutex_unlock(&queue->lock);
    write_entry(queue, entry);
    pthread_mutex_lock(&queue->lock);
    queue->is_writing = false;
    DL_DELETE(queue->entries, entry);
    if (entry->tally) {
        entry->tally->done++;
        entry->tally->packed_bytes += FRAME_HEADER_SIZE + entry->frame.size;
        if (entry->tally->waiter && entry->tally->done == entry->tally->given) {
            reactor_wake(entry->tally->waiter);
            entry->tally->waiter = NULL;
        }
    }
    queue->bytes -= entry->memory_size;
    free(entry->memory);
    pthread_cond_broadcast(&queue->progress);
}

static void destroy(struct record_queue *queue)
{
    /* For a run whose client was killed. The daemon may be stopping, and must not wait. */
    queue->recorder.patience_ms = 0;
    recorder_seal(&queue->recorder);
    close(queue->recorder.fd);
    block_packer_deinit(&queue->packer);
    free(queue);
}

static void drain(struct work *work)
{
    struct record_queue *queue = CONTAINER_OF(work, struct record_queue, work);
    pthread_mutex_lock(&queue->lock);
    while (queue->entries)
        advance(queue);
    queue->has_job = false;
    bool is_closed = queue->is_closed;
    pthread_mutex_unlock(&queue->lock);
    if (is_closed)
        destroy(queue);
}

/* These three are called with the lock. */

static void start_job(struct record_queue *queue)
{
    if (!queue->has_job)
        workers_submit(queue->workers, &queue->work);
    queue->has_job = true;
}

static void append(struct record_queue *queue, struct entry *entry)
{
    DL_APPEND(queue->entries, entry);
    queue->bytes += entry->memory_size;
    if (entry->tally)
        entry->tally->given++;
    start_job(queue);
}

static void await_tally(struct record_queue *queue, const struct record_tally *tally)
{
    for (uint64_t wanted = tally->given; tally->done < wanted;)
        advance(queue);
}

struct record_queue *record_queue_create(struct workers *workers, int fd, uint64_t max_bytes)
{
    struct record_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return NULL;
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    *queue = (struct record_queue){{drain, .rank = RANK_JOB},
                                   workers,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .progress = PTHREAD_COND_INITIALIZER,
                                   .opening.frame.kind = FRAME_OPENING,
                                   .recorder = {fd, max_bytes, .patience_ms = PATIENCE_S * 1000}};
    return queue;
}

void record_queue_close(struct record_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    start_job(queue);
    pthread_mutex_unlock(&queue->lock);
}

void record_queue_open(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    if (!queue->is_opened)
        append(queue, &queue->opening);
    queue->is_opened = true;
    pthread_mutex_unlock(&queue->lock);
}

/* For an entry that is the caller's own memory. */
static void write_through(struct record_queue *queue, struct entry *entry)
{
    pthread_mutex_lock(&queue->lock);
    append(queue, entry);
    await_tally(queue, entry->tally);
    pthread_mutex_unlock(&queue->lock);
}

static void append_copy(struct record_queue *queue, struct entry *entry)
{
    size_t size = sizeof *entry + entry->frame.size;
    struct entry *copy = malloc(size);
    if (!copy) {
        write_through(queue, entry);
        return;
    }
    *copy = *entry;
    copy->payload = memcpy(copy + 1, entry->payload, entry->frame.size);
    copy->memory = copy;
    copy->memory_size = size;
    pthread_mutex_lock(&queue->lock);
    DL_APPEND(queue->held, copy);
    while (queue->bytes >= MAX_QUEUED_BYTES)
        advance(queue);
    DL_DELETE(queue->held, copy);
    append(queue, copy);
    pthread_mutex_unlock(&queue->lock);
}

void record_queue_add(struct record_queue *queue, struct record_tally *tally,
                      const struct frame *frame, const void *payload)
{
    pthread_mutex_lock(&queue->lock);
    bool is_behind = queue->bytes > MAX_RAW_BYTES;
    pthread_mutex_unlock(&queue->lock);
    struct block_packer packer = {0};
    struct entry entry = {*frame, payload, .tally = tally};
    if (is_behind)
        entry.payload = block_compress(&packer, &entry.frame, payload);
    append_copy(queue, &entry);
    block_packer_deinit(&packer);
}

struct record_tally record_queue_count(struct record_queue *queue, const struct record_tally *tally)
{
    pthread_mutex_lock(&queue->lock);
    struct record_tally copy = *tally;
    pthread_mutex_unlock(&queue->lock);
    return copy;
}

void record_queue_await(struct record_queue *queue, const struct record_tally *tally)
{
    pthread_mutex_lock(&queue->lock);
    await_tally(queue, tally);
    pthread_mutex_unlock(&queue->lock);
}

bool record_queue_wake_later(struct record_queue *queue, struct record_tally *tally,
                             struct reactor *reactor)
{
    pthread_mutex_lock(&queue->lock);
    bool waits = tally->done < tally->given;
    tally->waiter = waits ? reactor : NULL;
    pthread_mutex_unlock(&queue->lock);
    return waits;
}

void record_queue_beat(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    for (const struct entry *entry = queue->held; entry; entry = entry->next) {
        if (entry->tally->heartbeat)
            atomic_fetch_add(entry->tally->heartbeat, 1);
    }
    pthread_mutex_unlock(&queue->lock);
}

void record_queue_seal(struct record_queue *queue)
{
    struct record_tally tally = {0};
    write_through(queue, &(struct entry){.frame.kind = FRAME_SEAL, .tally = &tally});
}

int record_queue_stop_cause(struct record_queue *queue, struct error *cause)
{
    int rc = atomic_load(&queue->error);
    if (rc == -ETIMEDOUT)
        error_format(cause, 0, "nothing read it for %d seconds", PATIENCE_S);
    else
        error_format(cause, 0, "%s", rc == -EMSGSIZE ? "it reached --max-size" : strerror(-rc));
    return rc;
}
