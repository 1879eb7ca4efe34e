#include "daemon/sessions/forks.h"

#include "common/clock.h"
#include "daemon/sessions/sessions.h"

#include <stdlib.h>

/* A child says hello before fork returns in it, so only one that failed is ever this late. */
#define FORK_PATIENCE_NS (30 * NS_PER_S)

enum { MAX_WAITING = 4096 };

struct fork_point {
    uint64_t parent_key, number;
    uid_t uid;
    uint64_t made_ns;
    struct profile *profile;
};

struct forks {
    pthread_mutex_t lock;
    struct array points; /* oldest first */
};

static void watch(struct session *session, void *state, const struct event *event)
{
    (void)state;
    if (event->kind != EVENT_FORK)
        return;
    struct forks *forks = session->daemon->forks;
    struct fork_point point = {session->process[PROCESS_KEY], event->field[FORK_NUMBER],
                               session->uid, clock_now_ns(), profile_fork(session->profile)};
    pthread_mutex_lock(&forks->lock);
    bool kept =
        forks->points.count < MAX_WAITING && array_append(&forks->points, sizeof point, &point, 1);
    pthread_mutex_unlock(&forks->lock);
    if (!kept)
        profile_destroy(point.profile);
}

static bool is_parent(const struct session *session, const void *argument)
{
    const struct session *child = argument;
    return session->process[PROCESS_KEY] == child->process[PROCESS_PARENT_KEY] &&
           session->id < child->id;
}

struct profile *forks_claim(const struct session *child)
{
    struct array parents = sessions_select_active(child->daemon, child->uid, is_parent, child);
    ARRAY_EACH (&parents, struct session *, parent)
        session_command(*parent, NULL, &(struct error){0});
    sessions_release(&parents);

    struct forks *forks = child->daemon->forks;
    struct profile *profile = NULL;
    pthread_mutex_lock(&forks->lock);
    for (size_t i = 0; !profile && i < forks->points.count; i++) {
        const struct fork_point *point = ARRAY_AT(&forks->points, struct fork_point, i);
        if (point->parent_key == child->process[PROCESS_PARENT_KEY] &&
            point->number == child->process[PROCESS_FORK] && point->uid == child->uid) {
            profile = point->profile;
            array_remove(&forks->points, sizeof *point, i, 1);
        }
    }
    pthread_mutex_unlock(&forks->lock);
    return profile;
}

static void drop_unclaimed(struct daemon *daemon)
{
    struct forks *forks = daemon->forks;
    pthread_mutex_lock(&forks->lock);
    for (const struct fork_point *oldest;
         (oldest = TABLE_ROW(&forks->points, struct fork_point, 0)) &&
         clock_now_ns() - oldest->made_ns > FORK_PATIENCE_NS;) {
        profile_destroy(oldest->profile);
        array_remove(&forks->points, sizeof *oldest, 0, 1);
    }
    pthread_mutex_unlock(&forks->lock);
}

static int start(struct daemon *daemon, struct error *error)
{
    if (!(daemon->forks = malloc(sizeof *daemon->forks)))
        return error_memory(error);
    *daemon->forks = (struct forks){.lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

const struct feature forks_feature = {.watch = watch};
const struct service forks_service = {.start = start, .each_second = drop_unclaimed};
