/* Keeps each local session's resident memory up to date. */
#include "common/clock.h"
#include "common/rss.h"
#include "daemon/collector.h"
#include "decode/profile/process.h"

#define PERIOD_NS (100 * NS_PER_MS)

static void tick(struct session *session, void *state, bool asked)
{
    uint64_t *next_ns = state;
    const struct collector *collector = session->collector;
    const struct process_row *row = &session->profile->process->row;
    uint64_t now_ns = clock_now_ns();
    if (!asked && now_ns < *next_ns)
        return;
    *next_ns = now_ns + PERIOD_NS;

    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", collector->pid);
    struct rss rss;
    /* Checked afterwards: by now the figures may be those of another image or process. */
    if (!rss_read(path, &rss) || collector->replaced ||
        atomic_load(&collector->lanes.control->execs_pending) ||
        atomic_load(&collector->lanes.control->exit_code) || io_readable(collector->pidfd, 0))
        return;
    /* When asked, the event also brings the session's clock up to date. */
    if (asked || rss.bytes != row->rss_bytes)
        session_inject(session,
                       (struct event){.kind = EVENT_MEMORY, .field = {rss.bytes, rss.peak_bytes}});
}

static const struct feature rss_feature = {sizeof(uint64_t), .tick = tick};
REGISTER(session_features, rss_feature);
