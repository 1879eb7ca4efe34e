/* Checked after a reading from /proc: by then its pid may be that of another image or process. */
#ifndef DAEMON_INSPECT_SAME_IMAGE_H
#define DAEMON_INSPECT_SAME_IMAGE_H

#include "daemon/sources/collector.h"

/* With the session's lock. Whether it is a local one whose program still runs. */
static inline bool same_image_runs(const struct session *session)
{
    const struct collector *collector = session->collector;
    return session->phase == SESSION_RUNNING && collector && !collector->over &&
           !collector->replaced && !atomic_load(&collector->lanes.control->execs_pending) &&
           !io_readable(collector->pidfd, 0);
}

#endif
