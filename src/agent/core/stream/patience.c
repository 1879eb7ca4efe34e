#include "agent/core/stream/patience.h"

#include "agent/core/agent.h"
#include "agent/core/stream/link.h"
#include "common/clock.h"
#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define LOOK_PERIOD_NS (100 * NS_PER_MS)

/* The heartbeat, plus one, at which some thread gave up waiting. */
static PER_IMAGE _Atomic uint64_t stalled_at;

static int open_page(void)
{
    int hello_socket = (int)agent_settings.hello_fd;
    if (agent_settings.hello_cookie && io_cookie(hello_socket) == agent_settings.hello_cookie)
        return io_peek_descriptor(hello_socket);
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/fd/%" PRIu64, agent_settings.client_pid,
             agent_settings.page_fd);
    /* In another pid namespace, or once the client has gone, that is some other file. */
    bool is_page = agent_settings.page_inode && fstatat(AT_FDCWD, path, &file, 0) == 0 &&
                   S_ISREG(file.st_mode) && file.st_ino == agent_settings.page_inode;
    return is_page ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

struct run_page *patience_map_page(void)
{
    int fd = open_page();
    struct run_page *page = fd < 0 ? NULL : run_page_map(fd);
    io_close(&fd);
    return page;
}

/* For a process that cannot reach the page, or has no run. The daemon touches this each second. */
static bool is_socket_stale(void)
{
    struct stat file;
    if (agent_settings.attached || fstatat(AT_FDCWD, link_socket_path(), &file, 0) < 0)
        return false;
    uint64_t due_ns =
        (uint64_t)(file.st_mtim.tv_sec + 1) * NS_PER_S + (uint64_t)file.st_mtim.tv_nsec;
    return due_ns + LOOK_PERIOD_NS + agent_settings.max_stall_ms * NS_PER_MS <=
           clock_read_ns(CLOCK_REALTIME);
}

/* A socket would tell at once, but the program may have closed it. */
static bool is_daemon_dead(void)
{
    pid_t daemon = (pid_t)link_daemon_pid();
    return daemon && tgkill(daemon, daemon, 0) < 0 && errno == ESRCH;
}

/* Returns whether the run is stalled. */
static bool visit_page(bool stalls, bool is_missed)
{
    struct run_page *page = patience_map_page();
    if (!page)
        return stalls || is_socket_stale();
    if (stalls)
        page->stalled = true;
    if (is_missed)
        page->missed++;
    stalls |= page->stalled;
    run_page_unmap(page);
    return stalls;
}

bool patience_has_ended(const struct shared_control *control)
{
    return atomic_load(&stalled_at) == atomic_load(&control->heartbeat) + 1 ||
           atomic_load(&control->presence) == PRESENCE_GONE;
}

bool patience_lasts(struct patience *patience, const struct shared_control *control)
{
    if (patience_has_ended(control))
        return false;
    uint64_t heartbeat = atomic_load(&control->heartbeat);
    uint64_t now_ns = clock_now_ns();
    /* A session that has been heard from gets a moment, since the run's mark may be out of date. */
    if (!patience->silent_since_ns || heartbeat != patience->heartbeat)
        *patience = (struct patience){heartbeat, now_ns, now_ns + (heartbeat ? LOOK_PERIOD_NS : 0)};
    bool is_over = now_ns - patience->silent_since_ns >= agent_settings.max_stall_ms * NS_PER_MS;
    if (!is_over && now_ns < patience->next_look_ns)
        return true;
    patience->next_look_ns = now_ns + LOOK_PERIOD_NS;
    if (!visit_page(is_over || is_daemon_dead(), false))
        return true;
    atomic_store(&stalled_at, heartbeat + 1);
    return false;
}

void patience_note_missed(void)
{
    visit_page(false, true);
}
