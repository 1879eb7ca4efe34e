#include "daemon/sessions/debug_finder.h"

#include "common/clock.h"
#include "common/map.h"
#include "common/strings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { POLL_MS = 100 };

#define URGENT_NS NS_PER_S

static const struct debug_answer nothing;

struct entry {
    enum { UNASKED, ASKED, ANSWERED } state;
    bool is_listed;
    struct build_id listed_id; /* a question may have come first, and without the id */
    uint64_t key, head_size;
    struct build_id build_id;
    int fd; /* of the module, until it has been sent */
    struct debug_answer answer;
    struct debug_waiter *waiters;
    struct entry *prev, *next; /* in the queue */
    char path[];
};

struct debug_finder {
    struct daemon *daemon;
    struct debug_limits limits;
    struct work work;
    int socket; /* only the task uses it; -1 once the finder has failed */

    pthread_mutex_t lock;
    pthread_cond_t answered;
    struct map entries; /* by key */
    struct entry *queue;
    bool is_working, is_released;
};

static void destroy(struct debug_finder *finder)
{
    MAP_EACH (&finder->entries, slot) {
        struct entry *entry = (struct entry *)slot->value;
        if (!entry)
            continue;
        if (entry->answer.files)
            debug_files_close(entry->answer.files);
        io_close(&entry->fd);
        free(entry->answer.files);
        free(entry->answer.trouble);
        free(entry);
    }
    map_deinit(&finder->entries);
    io_close(&finder->socket);
    free(finder);
}

static bool await_reply(const struct debug_finder *finder)
{
    uint64_t deadline_ns = clock_now_ns() + finder->limits.patience_ns;
    bool has_come = false;
    workers_begin_wait();
    while (!has_come && !finder->daemon->stopping && clock_now_ns() < deadline_ns)
        has_come = io_readable(finder->socket, POLL_MS);
    workers_end_wait();
    return has_come;
}

/* Takes the descriptors that it keeps. */
static struct debug_files *take_files(const char *path, struct io_extras *extras)
{
    struct stat file;
    for (size_t i = 0; i < extras->fd_count; i++) {
        if (fstat(extras->fds[i], &file) < 0 || !S_ISREG(file.st_mode))
            return NULL;
    }
    struct debug_files *files =
        extras->fd_count == 1 || extras->fd_count == 2 ? malloc(sizeof *files) : NULL;
    if (!files)
        return NULL;
    *files = (struct debug_files){.fd = extras->fds[0],
                                  .shared_fd = extras->fd_count > 1 ? extras->fds[1] : -1};
    string_copy(files->path, sizeof files->path, path);
    extras->fd_count = 0;
    return files;
}

static struct debug_answer exchange(struct debug_finder *finder, const struct entry *entry)
{
    struct debug_request request = {entry->key, entry->head_size, .build_id = entry->build_id};
    string_copy(request.path, sizeof request.path, entry->path);
    struct debug_reply reply;
    struct io_extras extras = {0};
    struct debug_answer answer = {0};
    if (finder->socket >= 0 &&
        io_send(finder->socket, &(struct iovec){&request, sizeof request}, 1, &entry->fd,
                entry->fd >= 0, MSG_DONTWAIT) > 0 &&
        await_reply(finder) &&
        io_receive(finder->socket, &reply, sizeof reply, &extras) == sizeof reply) {
        answer.files = take_files(reply.path, &extras);
        if (*reply.trouble.message)
            answer.trouble = strndup(reply.trouble.message, sizeof reply.trouble.message);
    } else {
        io_close(&finder->socket);
        answer.trouble = strdup("the search for symbols by --symbols or DEBUGINFOD_URLS ended "
                                "early; 'tapline report' can make it again");
    }
    io_extras_close(&extras);
    return answer;
}

static void work_off(struct work *work)
{
    struct debug_finder *finder = CONTAINER_OF(work, struct debug_finder, work);
    pthread_mutex_lock(&finder->lock);
    for (struct entry *entry; !finder->is_released && (entry = finder->queue);) {
        DL_DELETE(finder->queue, entry);
        pthread_mutex_unlock(&finder->lock);
        struct debug_answer answer = exchange(finder, entry);
        io_close(&entry->fd);
        pthread_mutex_lock(&finder->lock);
        entry->answer = answer;
        entry->state = ANSWERED;
        pthread_cond_broadcast(&finder->answered);
        pthread_mutex_unlock(&finder->lock);
        for (struct debug_waiter *waiter = entry->waiters, *next; waiter; waiter = next) {
            next = waiter->next;
            waiter->wake(waiter);
        }
        pthread_mutex_lock(&finder->lock);
    }
    finder->is_working = false;
    bool is_released = finder->is_released;
    pthread_mutex_unlock(&finder->lock);
    if (is_released)
        destroy(finder);
}

struct debug_finder *debug_finder_create(struct daemon *daemon, int socket,
                                         struct debug_limits limits)
{
    struct debug_finder *finder = malloc(sizeof *finder);
    if (finder)
        *finder = (struct debug_finder){daemon,
                                        limits,
                                        {.run = work_off},
                                        socket,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .answered = PTHREAD_COND_INITIALIZER};
    else
        close(socket);
    return finder;
}

void debug_finder_release(struct debug_finder *finder)
{
    if (!finder)
        return;
    pthread_mutex_lock(&finder->lock);
    finder->is_released = true;
    bool is_working = finder->is_working;
    pthread_mutex_unlock(&finder->lock);
    if (!is_working)
        destroy(finder);
}

/* With the lock. NULL when out of memory. */
static struct entry *reach(struct debug_finder *finder, const struct debug_module *module)
{
    struct entry *entry = (struct entry *)map_get(&finder->entries, module->key);
    size_t size = strlen(module->path) + 1;
    if (entry || !(entry = malloc(sizeof *entry + size)))
        return entry;
    *entry = (struct entry){UNASKED, .key = module->key, module->head_size, .fd = -1};
    build_id_parse(module->build_id, &entry->build_id);
    memcpy(entry->path, module->path, size);
    if (map_put(&finder->entries, module->key, (uintptr_t)entry))
        return entry;
    free(entry);
    return NULL;
}

void debug_finder_note(struct debug_finder *finder, const struct debug_module *module)
{
    pthread_mutex_lock(&finder->lock);
    struct entry *entry = reach(finder, module);
    if (entry) {
        entry->is_listed = true;
        build_id_parse(module->build_id, &entry->listed_id);
    }
    pthread_mutex_unlock(&finder->lock);
}

void debug_finder_list(struct debug_finder *finder, cJSON *list)
{
    pthread_mutex_lock(&finder->lock);
    MAP_EACH (&finder->entries, slot) {
        const struct entry *entry = (const struct entry *)slot->value;
        if (!entry || !entry->is_listed)
            continue;
        cJSON *item = json_add_object(list, NULL);
        json_add_hex(item, "key", entry->key);
        json_add_u64(item, "head_size", entry->head_size);
        json_add_text(item, "path", entry->path);
        json_add_text(item, "build_id", entry->listed_id.hex);
    }
    pthread_mutex_unlock(&finder->lock);
}

const struct debug_answer *debug_finder_ask(struct debug_finder *finder,
                                            const struct debug_module *module,
                                            struct debug_waiter *waiter)
{
    pthread_mutex_lock(&finder->lock);
    struct entry *entry = reach(finder, module);
    const struct debug_answer *answer = !entry                     ? &nothing
                                        : entry->state == ANSWERED ? &entry->answer
                                                                   : NULL;
    bool starts = !answer && entry->state == UNASKED && !finder->is_working;
    if (!answer && waiter)
        LL_PREPEND(entry->waiters, waiter);
    if (!answer && entry->state == UNASKED) {
        entry->state = ASKED;
        entry->fd = module->fd < 0 ? -1 : fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
        DL_APPEND(finder->queue, entry);
        finder->is_working = true;
    }
    pthread_mutex_unlock(&finder->lock);
    if (starts)
        workers_submit(finder->daemon->workers, &finder->work);
    return answer;
}

const struct debug_answer *debug_finder_await(struct debug_finder *finder,
                                              const struct debug_module *module, bool is_urgent)
{
    uint64_t deadline_ns =
        is_urgent && finder->limits.may_download ? clock_now_ns() + URGENT_NS : NO_DEADLINE;
    const struct debug_answer *answer = debug_finder_ask(finder, module, NULL);
    if (answer)
        return answer;
    pthread_mutex_lock(&finder->lock);
    const struct entry *entry = reach(finder, module);
    while (entry->state != ANSWERED && workers_await(&finder->answered, &finder->lock, deadline_ns))
        continue;
    answer = entry->state == ANSWERED ? &entry->answer : &nothing;
    pthread_mutex_unlock(&finder->lock);
    return answer;
}
