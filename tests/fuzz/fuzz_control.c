/* What a client may send, to a real daemon in this process that has one session. */
#include "common/io.h"
#include "daemon/control/connection.h"
#include "daemon/parts.h"
#include "daemon/sessions/sessions.h"
#include "fuzz.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Not the owner, so that no input can shut the daemon down. */
enum { GUEST = 65533 };

static struct daemon server = {.services = daemon_services, .features = daemon_features};
static sem_t ready;

static void on_ready(struct daemon *daemon)
{
    (void)daemon;
    sem_post(&ready);
}

static void *serve(void *unused)
{
    struct error error;
    loop_run(&server, on_ready, &error);
    abort();
    return unused;
}

static void start(void)
{
    static char folder[] = "/tmp/tapline-fuzz-XXXXXX";
    if (!mkdtemp(folder))
        abort();
    setenv("XDG_RUNTIME_DIR", folder, true);
    setenv("XDG_STATE_HOME", folder, true);
    signal(SIGPIPE, SIG_IGN);
    sem_init(&ready, 0, 0);
    if (daemon_options_parse(1, (char *[]){"taplined", NULL}, &(struct error){0}, &server.options) <
            0 ||
        pthread_create(&(pthread_t){0}, NULL, serve, NULL))
        abort();
    sem_wait(&ready);

    struct event process = {.kind = EVENT_PROCESS,
                            .field = {1, [PROCESS_FLAGS] = PROCESS_IS_ROOT},
                            .text = "a",
                            .text_size = 1};
    struct session *session = session_create(&server, &process, GUEST);
    if (sessions_add(session, &process, &(struct error){0}) < 0 || !session_begin(session))
        abort();
    session_inject(session, process);
    session_inject(session, (struct event){.kind = EVENT_ALLOC, .thread = 1, .field = {4096, 10}});
    session_inject(session, (struct event){.kind = EVENT_HEAPSHOT});
    session_unlock(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!server.sessions)
        start();
    int pair[2];
    if (!size || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
        return 0;
    /* The first byte makes it a peer on TCP without the token, or a user who is let in. */
    connection_start(&server, pair[1], data[0] == 'T' ? NULL : &(struct ucred){.uid = GUEST});
    io_write_all(pair[0], data + 1, size - 1);
    shutdown(pair[0], SHUT_WR);
    for (char reply[4096]; read(pair[0], reply, sizeof reply) > 0;)
        continue;
    close(pair[0]);
    return 0;
}
