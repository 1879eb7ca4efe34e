#include "clients/symbols/finder.h"

#include "common/strings.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOCKET_FD = STDIN_FILENO, TIE_FD = STDOUT_FILENO };

/* Whoever reads the command's standard error waits until nobody has it open. */
static void *drop_errors(void *null)
{
    io_readable(TIE_FD, -1);
    dup2((int)(intptr_t)null, STDERR_FILENO);
    return NULL;
}

static bool answer(struct debug_search *search)
{
    struct debug_request request;
    struct io_extras extras = {0};
    io_readable(SOCKET_FD, -1);
    if (io_receive(SOCKET_FD, &request, sizeof request, &extras) != sizeof request)
        return false;
    request.path[sizeof request.path - 1] = '\0';
    request.build_id.hex[sizeof request.build_id.hex - 1] = '\0';
    struct debug_module module = {request.key, request.head_size, request.path,
                                  request.build_id.hex, extras.fd_count ? extras.fds[0] : -1};
    struct debug_files files;
    /* Without the module's own file, the daemon can find nothing by itself. */
    bool is_needed = debug_search_find(search, &module, &files) || module.fd < 0;
    struct debug_reply reply = {.trouble = search->trouble};
    string_copy(reply.path, sizeof reply.path, files.path);
    search->trouble.message[0] = '\0';
    size_t count = !is_needed || files.fd < 0 ? 0 : files.shared_fd < 0 ? 1 : 2;
    ssize_t sent = io_send(SOCKET_FD, &(struct iovec){&reply, sizeof reply}, 1,
                           (int[]){files.fd, files.shared_fd}, count, 0);
    debug_files_close(&files);
    io_extras_close(&extras);
    return sent > 0;
}

static _Noreturn void serve(struct debug_search *search, int socket, int tie)
{
    /* The terminal's signals are for the program. */
    setsid();
    prctl(PR_SET_NAME, "tapline-finder");
    signal(SIGPIPE, SIG_IGN);
    dup2(socket, SOCKET_FD);
    dup2(tie, TIE_FD);
    io_close_from(STDERR_FILENO + 1);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pthread_t thread;
    if (search->downloads.is_silent ||
        pthread_create(&thread, NULL, drop_errors, (void *)(intptr_t)null) != 0)
        dup2(null, STDERR_FILENO);
    else
        pthread_detach(thread);
    while (answer(search))
        continue;
    _exit(0);
}

int finder_start(struct debug_search *search, struct error *error, int *tie)
{
    int sockets[2] = {-1, -1};
    int ties[2] = {-1, -1};
    bool has_both = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
                    pipe2(ties, O_CLOEXEC) == 0;
    pid_t child = has_both ? fork() : -1;
    /* A grandchild, since the command does not wait for it. */
    if (child == 0 && fork() == 0)
        serve(search, sockets[1], ties[0]);
    if (child == 0)
        _exit(0);
    int rc = child < 0 ? error_shortage(error, "cannot start the search for symbols") : sockets[0];
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    else
        io_close(&sockets[0]);
    io_close(&sockets[1]);
    io_close(&ties[0]);
    *tie = ties[1];
    return rc;
}
