/* What all of the daemon shares. "Threads" in docs/architecture.md says what runs where. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "common/array.h"
#include "common/registry.h"
#include "common/workers.h"
#include "daemon/options.h"
#include "protocol/address.h"
#include "protocol/json.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>

#define NO_DEADLINE UINT64_MAX

struct event;
struct session;

/* What a task of the pool may wait for, besides other processes and tasks that have begun. */
enum rank {
    RANK_JOB,     /* nothing */
    RANK_SESSION, /* jobs */
    RANK_REQUEST, /* jobs, and the work of sessions */
};

struct daemon {
    /* Fixed before any other thread starts. */
    struct daemon_options options;
    const struct service *const *services; /* both lists are in parts.h */
    const struct feature *const *features;
    /* Gives a new session its id, which comes from the store or from the daemon upstream. */
    int (*number_session)(struct session *session, const struct event *process,
                          struct error *error);
    struct array addresses; /* that it listens on */
    char token[TOKEN_MAX];  /* empty unless something needs it */
    uint64_t start_ns;

    struct workers *workers;
    uv_loop_t loop;
    struct loop_state *loop_state;
    struct reactors *reactors;
    struct connections *open_connections;
    struct sockets *sockets;
    struct array listeners;
    struct hellos *hellos; /* NULL unless this is a forwarder */
    struct sessions *sessions;
    struct runs *runs;
    struct totals *totals;
    _Atomic unsigned starting_sessions; /* admitted, and still waiting for their first turn */
    struct store *store;                /* NULL in a forwarder */
    struct symbolizer *symbolizer;
    struct hook_plans *hook_plans;
    struct forks *forks;

    unsigned idle_seconds;              /* of a forwarder */
    _Atomic uint64_t upstream_retry_ns; /* until then, the daemon upstream counts as dead */
    _Atomic unsigned upstream_waits;    /* threads that wait for it */
    _Atomic uint64_t upstream_probe_ns, upstream_seen_ns; /* the next try; the last success */
    _Atomic int awaited_agents;
    _Atomic uint64_t awaits_agents_ns; /* until then, a forwarder stays for agents to resume */
    _Atomic unsigned connections;
    _Atomic unsigned other_users,
        unauthenticated;   /* of those: other users, and peers yet to give the token */
    _Atomic bool stopping; /* no session begins, and each takes its last cut */
};

/* A part that lives as long as the daemon. All run on the loop's thread, and any may be NULL. */
struct service {
    int (*start)(struct daemon *daemon, struct error *error);
    void (*each_second)(struct daemon *daemon);
    void (*stop)(struct daemon *daemon);
};

/* Safe on any thread. The daemon ends its sessions, saves them, and exits. */
void daemon_stop(struct daemon *daemon);

/* Runs `work` on the loop's thread and waits for it, from another. False if the loop has ended. */
bool loop_call(struct daemon *daemon, void (*work)(struct daemon *daemon, void *argument),
               void *argument);
/* Starts the services, calls `ready`, and runs until the daemon is stopped. */
int loop_run(struct daemon *daemon, void (*ready)(struct daemon *daemon), struct error *error);

/* Serves timers and watches for one round. For a service that has to wait as it stops. */
void loop_turn(struct daemon *daemon);
/* Safe on any thread. Makes loop_turn return. */
void loop_interrupt(struct daemon *daemon);

/* A descriptor that the loop watches. `ready` runs on the loop's thread. */
struct fd_watch {
    void (*ready)(struct daemon *daemon, struct fd_watch *watch);
};

/*
 * As epoll_ctl, and safe on any thread. After a removal, `ready` may still be called within the
 * loop's present round.
 */
bool loop_watch(struct daemon *daemon, int operation, int fd, uint32_t events,
                struct fd_watch *watch);

/* The owner and root see everything; any other user, only what is that user's own. */
bool daemon_lets_see(uid_t viewer, uid_t owner);
/*
 * Whether the user could trace the thread too. Ask after reading from it: since its hello it may
 * have run a set-user-ID program, or its id may have passed to another user's.
 */
bool daemon_lets_inspect(uid_t user, pid_t tid);
bool daemon_admits(const struct daemon *daemon, uid_t user);
bool daemon_has_token(const struct daemon *daemon, const char *token, size_t size);

#endif
