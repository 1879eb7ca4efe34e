#include "daemon/symbols/reader_process.h"

#include "common/io.h"
#include "common/macros.h"
#include "common/map.h"
#include "decode/symbols/symbol_file.h"
#include "protocol/scan.h"
#include "protocol/symbol_reader_wire.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { STACK_SIZE = 8 << 20 };

static void require(bool condition)
{
    if (!condition)
        _exit(1);
}

static void put(struct array *answer, struct reader_record record, const char *name,
                const char *file)
{
    name = name ? name : "";
    file = file ? file : "";
    require(array_append(answer, 1, &record, sizeof record) &&
            array_append(answer, 1, name, strlen(name) + 1) &&
            array_append(answer, 1, file, strlen(file) + 1));
}

static void put_frames(struct symbol_file *file, const struct symbol_query *query,
                       struct array *answer)
{
    for (size_t i = 0; i < query->count; i++) {
        const struct symbol_frame *frame;
        for (size_t left = symbol_file_find(file, query->addresses[i], &frame); left--; frame++)
            put(answer, (struct reader_record){i, .line = frame->line, frame->inlined},
                frame->function, frame->file);
    }
}

static void put_variables(struct symbol_file *file, const struct symbol_query *query,
                          struct array *answer)
{
    struct symbol_variable variable = {0};
    for (size_t i = 0; i < query->count; i++) {
        if (query->addresses[i] - variable.start < variable.size)
            continue;
        bool was_in_one = variable.size;
        variable = symbol_file_variable(file, query->addresses[i]);
        if (was_in_one || variable.size)
            put(answer, (struct reader_record){i, .start = variable.start}, variable.name, NULL);
        free(variable.name);
    }
}

struct spelled {
    struct array *answer;
    size_t index;
};

static void put_spelling(void *context, unsigned depth, enum spelling_kind kind, const char *text)
{
    const struct spelled *spelled = context;
    put(spelled->answer, (struct reader_record){spelled->index, depth, .line = kind}, text, NULL);
}

static void put_spellings(struct symbol_file *file, const struct symbol_query *query,
                          struct array *answer)
{
    for (size_t i = 0; i < query->count; i++)
        symbol_file_spell(file, query->addresses[i],
                          (struct spelling_sink){put_spelling, &(struct spelled){answer, i}});
}

static void put_callbacks(struct symbol_file *file, const struct symbol_query *query,
                          struct array *answer)
{
    for (size_t i = 0; i < query->count; i++) {
        uint64_t address = symbol_file_address(file, lsan_callback_names[query->addresses[i]]);
        if (address)
            put(answer, (struct reader_record){i, .start = address}, NULL, NULL);
    }
}

static __typeof__(put_frames) *const answerers[] = {[SYMBOLS_FRAMES] = put_frames,
                                                    [SYMBOLS_VARIABLES] = put_variables,
                                                    [SYMBOLS_SPELLINGS] = put_spellings,
                                                    [SYMBOLS_CALLBACKS] = put_callbacks};

static void forget(struct map *files, uint64_t id)
{
    symbol_file_destroy((struct symbol_file *)map_remove(files, id));
}

/* NULL if it is not ELF. */
static struct symbol_file *file_for(struct map *files, const struct reader_request *request,
                                    const struct io_extras *sent)
{
    struct symbol_file *file = (struct symbol_file *)map_get(files, request->id);
    if (file && symbol_file_is_sound(file) && !symbol_file_is_outdated(file) &&
        symbol_file_has_names_only(file) == request->names_only)
        return file;
    forget(files, request->id);
    struct debug_files given = {.fd = sent->fd_count > 1 ? sent->fds[1] : -1,
                                .shared_fd = sent->fd_count > 2 ? sent->fds[2] : -1};
    memcpy(given.path, request->given_path, sizeof given.path);
    file = symbol_file_create(sent->fds[0], request->path, &given, request->near_path,
                              request->names_only);
    require(file ? map_put(files, request->id, (uintptr_t)file) : errno == ENOEXEC);
    return file;
}

static enum debug_loss worst_loss(const struct symbol_file *file, const struct symbol_query *query)
{
    enum debug_loss worst = DEBUG_LOSS_NONE;
    for (size_t i = 0; file && query->question == SYMBOLS_FRAMES && i < query->count; i++) {
        enum debug_loss loss = symbol_file_loss(file, query->addresses[i]);
        worst = MAX(worst, loss);
    }
    return worst;
}

static void answer_request(struct map *files, const struct reader_request *request,
                           const struct io_extras *sent)
{
    uint64_t *addresses = calloc(request->count, sizeof *addresses);
    require(addresses &&
            io_receive_all(STDIN_FILENO, addresses, request->count * sizeof *addresses));
    struct symbol_query query = {request->question, addresses, request->count};
    struct array answer = {0};
    struct symbol_file *file = file_for(files, request, sent);
    if (file) {
        answerers[query.question](file, &query, &answer);
        require(symbol_file_is_sound(file));
    }
    struct reader_reply reply = {answer.count, worst_loss(file, &query)};
    require(io_write_all(STDIN_FILENO, &reply, sizeof reply) == 0 &&
            io_write_all(STDIN_FILENO, answer.items, answer.count) == 0);
    array_deinit(&answer);
    free(addresses);
}

static _Noreturn void *serve(void *unused)
{
    (void)unused;
    struct map files = {0};
    for (;;) {
        struct reader_request request;
        struct io_extras extras = {0};
        io_readable(STDIN_FILENO, -1);
        ssize_t got = io_receive(STDIN_FILENO, &request, sizeof request, &extras);
        require(got > 0 &&
                io_receive_all(STDIN_FILENO, (char *)&request + got, sizeof request - (size_t)got));
        if (request.question == SYMBOLS_FORGET) {
            forget(&files, request.id);
            continue;
        }
        require(extras.fd_count);
        answer_request(&files, &request, &extras);
        io_extras_close(&extras);
    }
}

void symbol_reader_serve(void)
{
    io_close_from(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, READER_NAME);
    /* Under a cap, the attempt at a second arena would look like a shortage. */
    mallopt(M_ARENA_MAX, 1);
    /* libdw has frames of some 200 KiB, and the first thread's stack follows `ulimit -s`. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    /* It leaves with the daemon even if libdw hangs. PDEATHSIG would follow one thread of that. */
    if (pthread_create(&thread, &attributes, serve, NULL) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, -1));
    _exit(1);
}
