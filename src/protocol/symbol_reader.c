#include "protocol/symbol_reader.h"

#include "common/cursor.h"
#include "common/io.h"
#include "protocol/symbol_reader_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool start(struct symbol_reader *reader)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid;
    /* By this path it is the same program even after an upgrade. */
    bool started =
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) == 0 &&
        posix_spawn(&pid, reader->program ?: "/proc/self/exe", &actions, NULL,
                    (char *[]){READER_NAME, "--" SYMBOL_READER_OPTION, NULL}, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (started)
        *reader = (struct symbol_reader){pid, ends[0], reader->program};
    else
        close(ends[0]);
    return started;
}

void symbol_reader_stop(struct symbol_reader *reader)
{
    if (!reader->pid)
        return;
    close(reader->socket);
    TEMP_FAILURE_RETRY(waitpid(reader->pid, NULL, 0));
    reader->pid = 0;
}

static bool send_request(int socket, struct reader_request *request, const int *fds,
                         size_t fd_count)
{
    ssize_t sent = io_send(socket, &(struct iovec){request, sizeof *request}, 1, fds, fd_count, 0);
    return sent > 0 &&
           io_write_all(socket, (char *)request + sent, sizeof *request - (size_t)sent) == 0;
}

static bool receive_answer(int socket, struct symbol_answer *out)
{
    struct reader_reply reply;
    if (!io_receive_all(socket, &reply, sizeof reply))
        return false;
    out->loss = (enum debug_loss)reply.loss;
    return !reply.size || (array_extend(&out->bytes, 1, reply.size) &&
                           io_receive_all(socket, out->bytes.items, reply.size));
}

bool symbol_reader_ask(struct symbol_reader *reader, const struct symbol_source *source,
                       const struct symbol_query *query, struct symbol_answer *out)
{
    *out = (struct symbol_answer){0};
    struct reader_request request = {query->question, source->near_path, source->names_only,
                                     source->id, .count = query->count};
    snprintf(request.path, sizeof request.path, "%s", source->path);
    int fds[] = {source->fd, -1, -1};
    if (source->given) {
        memcpy(request.given_path, source->given->path, sizeof request.given_path);
        fds[1] = source->given->fd;
        fds[2] = source->given->shared_fd;
    }
    size_t fd_count = fds[1] < 0 ? 1 : fds[2] < 0 ? 2 : 3;
    if ((reader->pid || start(reader)) && send_request(reader->socket, &request, fds, fd_count) &&
        io_write_all(reader->socket, query->addresses, query->count * sizeof(uint64_t)) == 0 &&
        receive_answer(reader->socket, out))
        return true;
    array_deinit(&out->bytes);
    symbol_reader_stop(reader);
    return false;
}

bool symbol_answer_next(struct symbol_answer *answer, struct symbol *out)
{
    struct reader_record record;
    if (answer->bytes.count - answer->at < sizeof record)
        return false;
    const uint8_t *bytes = answer->bytes.items;
    memcpy(&record, bytes + answer->at, sizeof record);
    struct cursor texts = {bytes + answer->at + sizeof record, .end = bytes + answer->bytes.count};
    const char *name = cursor_string(&texts);
    const char *file = cursor_string(&texts);
    *out = (struct symbol){record.index, name, file, record.start, record.line, record.inlined};
    answer->at = (size_t)(texts.at - bytes);
    return !texts.failed;
}

void symbol_reader_forget(struct symbol_reader *reader, uint64_t id)
{
    if (reader->pid &&
        !send_request(reader->socket, &(struct reader_request){SYMBOLS_FORGET, .id = id}, NULL, 0))
        symbol_reader_stop(reader);
}
