#include "daemon/symbols/symbolizer.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/io.h"
#include "common/procfs/status.h"
#include "daemon/serial.h"
#include "protocol/frame.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

/* An open file keeps its disk mounted, so an unused one does not stay for long. */
#define KEEP_UNUSED_NS (120 * NS_PER_S)
/* So that DWARF that ends the reader does not cost every job what the reader has learnt. */
#define AVOID_DWARF_NS (60 * NS_PER_S)
/* After this, a reader that hangs is left to be killed by the daemon's end. */
#define STOP_PATIENCE_NS (5 * NS_PER_S)

enum { MAX_UNUSED = 256, ATTEMPTS_WITH_DWARF = 2 };

struct module_file {
    uid_t uid;
    uint64_t key, head_size;
    int fd;
    struct stat identity;
    char *path;
    struct debug_files *debug; /* NULL unless a run has given them. `identity` is then theirs */
    struct stat own_identity;
    size_t users;
    uint64_t used_ns;
    struct module_file *prev, *next;

    uint64_t names_only_until_ns; /* only jobs use this */
};

struct symbolizer {
    pthread_mutex_t lock;
    struct module_file *files; /* the latest used first */
    struct serial_queue jobs;
    struct work tidying, stopping;
    _Atomic bool is_tidying;
    _Atomic pid_t reader_pid; /* a copy, for other threads */

    /* Only jobs use these. */
    struct symbol_reader reader;
    bool is_stopped;
};

static bool has_like(const struct module_file *file, const struct debug_files *debug)
{
    return debug ? file->debug && (file->debug->shared_fd < 0) == (debug->shared_fd < 0)
                 : !file->debug;
}

/* With a NULL identity, any file of this user's that had the key. */
static struct module_file *find(struct symbolizer *symbolizer, const struct module_request *request,
                                const struct stat *identity, const struct debug_files *debug)
{
    struct module_file *file;
    pthread_mutex_lock(&symbolizer->lock);
    DL_FOREACH (symbolizer->files, file) {
        if (file->key == request->key && file->uid == request->uid && has_like(file, debug) &&
            (!identity || files_are_same(identity, &file->identity)))
            break;
    }
    if (file) {
        file->users++;
        DL_DELETE(symbolizer->files, file);
        DL_PREPEND(symbolizer->files, file);
    }
    pthread_mutex_unlock(&symbolizer->lock);
    return file;
}

/* The file at a path may have been replaced since the program loaded it. */
static bool matches_key(int fd, const struct stat *identity, const struct module_request *request)
{
    uint8_t head[MODULE_MAX_HEAD];
    return request->head_size && request->head_size <= sizeof head &&
           pread(fd, head, request->head_size, 0) == (ssize_t)request->head_size &&
           module_key_matches(
               request->key,
               module_key(head, request->head_size, request->path, strlen(request->path)),
               identity);
}

/* Its times alone may miss a write that came just after the one before. */
static bool is_unchanged(const struct module_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) == 0 &&
           files_are_same(&now, file->debug ? &file->own_identity : &file->identity) &&
           matches_key(
               file->fd, &now,
               &(struct module_request){file->uid, file->key, file->head_size, file->path, -1});
}

static bool is_usable(const struct module_file *file)
{
    struct stat now;
    return file->debug ? fstat(file->debug->fd, &now) == 0 && files_are_same(&now, &file->identity)
                       : is_unchanged(file);
}

static void destroy(struct module_file *file)
{
    io_close(&file->fd);
    if (file->debug)
        debug_files_close(file->debug);
    free(file->debug);
    free(file->path);
    free(file);
}

/* Takes `fd`. */
static struct module_file *adopt(struct symbolizer *symbolizer,
                                 const struct module_request *request, int fd)
{
    struct stat identity;
    bool regular = fd >= 0 && fstat(fd, &identity) == 0 && S_ISREG(identity.st_mode);
    struct module_file *file = regular ? find(symbolizer, request, &identity, NULL) : NULL;
    char *path =
        !file && regular && matches_key(fd, &identity, request) ? strdup(request->path) : NULL;
    if (!path || !(file = malloc(sizeof *file))) {
        free(path);
        io_close(&fd);
        return file;
    }
    *file = (struct module_file){request->uid, request->key, request->head_size, fd,
                                 identity,     path,         .users = 1};
    pthread_mutex_lock(&symbolizer->lock);
    DL_PREPEND(symbolizer->files, file);
    pthread_mutex_unlock(&symbolizer->lock);
    return file;
}

struct module_file *symbolizer_open(struct symbolizer *symbolizer,
                                    const struct module_request *request)
{
    struct module_file *file = adopt(symbolizer, request, request->fd);
    if (!file)
        file = find(symbolizer, request, NULL, NULL);
    /* For another user, the daemon opens nothing: that user may have no right to it. */
    if (!file && request->uid == geteuid() && request->path[0] == '/')
        file = adopt(symbolizer, request,
                     open(request->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    return file;
}

static int copy_descriptor(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

struct module_file *symbolizer_open_with(struct symbolizer *symbolizer, uid_t uid,
                                         const struct debug_module *module,
                                         const struct debug_files *debug)
{
    struct stat identity;
    if (fstat(debug->fd, &identity) < 0)
        return NULL;
    struct module_file *file =
        find(symbolizer, &(struct module_request){uid, .key = module->key}, &identity, debug);
    if (file || !(file = malloc(sizeof *file)))
        return file;
    *file = (struct module_file){
        uid,      module->key,          module->head_size,     copy_descriptor(module->fd),
        identity, strdup(module->path), malloc(sizeof *debug), .users = 1};
    fstat(file->fd, &file->own_identity);
    if (file->debug) {
        *file->debug = *debug;
        file->debug->fd = copy_descriptor(debug->fd);
        file->debug->shared_fd = copy_descriptor(debug->shared_fd);
    }
    if (!file->path || !file->debug || file->debug->fd < 0) {
        destroy(file);
        return NULL;
    }
    pthread_mutex_lock(&symbolizer->lock);
    DL_PREPEND(symbolizer->files, file);
    pthread_mutex_unlock(&symbolizer->lock);
    return file;
}

struct debug_module symbolizer_module(const struct module_file *file)
{
    return (struct debug_module){file->key, file->head_size, file->path, "", file->fd};
}

void symbolizer_close(struct symbolizer *symbolizer, struct module_file *file)
{
    pthread_mutex_lock(&symbolizer->lock);
    file->users--;
    file->used_ns = clock_now_ns();
    pthread_mutex_unlock(&symbolizer->lock);
}

const char *symbolizer_path(const struct module_file *file)
{
    return file->path;
}

void symbolizer_submit(struct symbolizer *symbolizer, struct work *job)
{
    serial_submit(&symbolizer->jobs, job);
}

/* With the lock. */
static struct module_file *find_expired(const struct symbolizer *symbolizer)
{
    size_t unused = 0;
    uint64_t now_ns = clock_now_ns();
    struct module_file *file;
    DL_FOREACH (symbolizer->files, file) {
        if (!file->users && (++unused > MAX_UNUSED || now_ns - file->used_ns > KEEP_UNUSED_NS))
            break;
    }
    return file;
}

/* Within a job. False if none has expired. */
static bool drop_expired(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    struct module_file *expired = find_expired(symbolizer);
    if (expired)
        DL_DELETE(symbolizer->files, expired);
    bool was_last = !symbolizer->files;
    pthread_mutex_unlock(&symbolizer->lock);
    if (!expired)
        return false;
    if (was_last)
        symbol_reader_stop(&symbolizer->reader);
    symbol_reader_forget(&symbolizer->reader, (uintptr_t)expired);
    symbolizer->reader_pid = symbolizer->reader.pid;
    destroy(expired);
    return true;
}

enum symbolizer_outcome symbolizer_look_up(struct symbolizer *symbolizer, struct module_file *file,
                                           const struct symbol_query *query,
                                           struct symbol_answer *out)
{
    *out = (struct symbol_answer){0};
    drop_expired(symbolizer);
    bool avoids_dwarf = clock_now_ns() < file->names_only_until_ns;
    /* A new reader has memory to spare, and sees the debug files as they are now. */
    for (int attempt = 0; attempt <= ATTEMPTS_WITH_DWARF && !symbolizer->is_stopped; attempt++) {
        if (!is_usable(file))
            return SYMBOLIZER_CHANGED;
        int fd = file->debug && !is_unchanged(file) ? file->debug->fd : file->fd;
        struct symbol_source source = {(uintptr_t)file,
                                       fd,
                                       file->path,
                                       file->uid == geteuid(),
                                       .names_only = avoids_dwarf || attempt == ATTEMPTS_WITH_DWARF,
                                       .given = file->debug};
        workers_begin_wait();
        bool is_answered = symbol_reader_ask(&symbolizer->reader, &source, query, out);
        workers_end_wait();
        symbolizer->reader_pid = symbolizer->reader.pid;
        if (!is_answered)
            continue;
        if (!is_usable(file)) {
            out->bytes.count = 0;
            return SYMBOLIZER_CHANGED;
        }
        if (source.names_only && !avoids_dwarf)
            file->names_only_until_ns = clock_now_ns() + AVOID_DWARF_NS;
        return source.names_only ? SYMBOLIZER_NAMES_ONLY : SYMBOLIZER_DONE;
    }
    return SYMBOLIZER_FAILED;
}

uint64_t symbolizer_reader_rss(struct symbolizer *symbolizer)
{
    pid_t pid = symbolizer->reader_pid;
    return pid ? status_read_number(pid, "VmRSS") * 1024 : 0;
}

static void tidy(struct work *job)
{
    struct symbolizer *symbolizer = CONTAINER_OF(job, struct symbolizer, tidying);
    while (drop_expired(symbolizer))
        continue;
    symbolizer->is_tidying = false;
}

static void stop_reader(struct work *job)
{
    struct symbolizer *symbolizer = CONTAINER_OF(job, struct symbolizer, stopping);
    symbol_reader_stop(&symbolizer->reader);
    symbolizer->is_stopped = true;
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->symbolizer = malloc(sizeof *daemon->symbolizer)))
        return error_memory(error);
    *daemon->symbolizer = (struct symbolizer){
        .lock = PTHREAD_MUTEX_INITIALIZER, .tidying.run = tidy, .stopping.run = stop_reader};
    serial_init(&daemon->symbolizer->jobs, daemon->workers);
    return 0;
}

static void each_second(struct daemon *daemon)
{
    struct symbolizer *symbolizer = daemon->symbolizer;
    pthread_mutex_lock(&symbolizer->lock);
    bool has_expired = find_expired(symbolizer);
    pthread_mutex_unlock(&symbolizer->lock);
    if (has_expired && !atomic_exchange(&symbolizer->is_tidying, true))
        symbolizer_submit(symbolizer, &symbolizer->tidying);
}

static void stop(struct daemon *daemon)
{
    symbolizer_submit(daemon->symbolizer, &daemon->symbolizer->stopping);
    serial_await(&daemon->symbolizer->jobs, clock_now_ns() + STOP_PATIENCE_NS);
}

const struct service symbolizer_service = {start, each_second, stop};
