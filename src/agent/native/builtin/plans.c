#include "agent/native/builtin/plans.h"

#include "agent/core/agent.h"
#include "agent/core/modules/module_files.h"
#include "agent/core/stream/link.h"
#include "agent/core/stream/patience.h"
#include "common/clock.h"
#include "common/io.h"
#include "protocol/attach.h"

#include <fcntl.h>
#include <unistd.h>

enum { NAP_MS = 20 };

/* Returns whether the run's page has the program as one without a plan. With `adds`, it then has.
 */
static bool visit_page(bool adds)
{
    struct stat file;
    struct run_page *page =
        fstatat(AT_FDCWD, module_files_program(), &file, 0) == 0 ? patience_map_page() : NULL;
    if (!page)
        return false;
    uint64_t key = attach_file_key(&file);
    _Atomic uint64_t *slot = &page->plain_programs[key % ARRAY_SIZE(page->plain_programs)];
    if (adds)
        *slot = key;
    bool has = *slot == key;
    run_page_unmap(page);
    return has;
}

bool plans_is_known_to_be_empty(void)
{
    return visit_page(false);
}

static bool send_file(int socket)
{
    int file = open(module_files_program(), O_RDONLY | O_CLOEXEC);
    bool is_sent =
        file >= 0 && io_send(socket, &(struct iovec){&(bool){agent_settings.has_symbols}, 1}, 1,
                             &file, 1, MSG_DONTWAIT) > 0;
    io_close(&file);
    return is_sent;
}

static bool await_answer(int socket)
{
    struct patience patience = {0};
    uint64_t deadline_ns = clock_now_ns() + PLANNER_PATIENCE_MS * NS_PER_MS;
    while (!io_readable(socket, NAP_MS)) {
        if (!patience_lasts(&patience, agent_control) || clock_now_ns() >= deadline_ns)
            return false;
    }
    return true;
}

const char *plans_ask_daemon(struct hook_plan *out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return "it has no descriptors left";
    bool has_file = send_file(ends[0]);
    bool has_asked =
        has_file && link_send(&(struct frame){.kind = FRAME_PLAN}, NULL, ends[1], NULL);
    close(ends[1]);
    bool is_answered = has_asked && await_answer(ends[0]);
    struct io_extras extras = {0};
    ssize_t size = is_answered ? io_receive(ends[0], out, sizeof *out, &extras) : 0;
    io_extras_close(&extras);
    close(ends[0]);
    if (has_file && !is_answered)
        return "the daemon did not answer in time";
    if (size <= 0 || !hook_plan_is_valid(out, (size_t)size))
        return "its file could not be examined";
    if (hook_plan_is_empty(out))
        visit_page(true);
    /* A plan has code in it. A process that has dropped root's rights trusts root still. */
    bool is_trusted = !agent_settings.daemon_uid || agent_settings.daemon_uid == geteuid();
    return is_trusted || !out->hook_count ? NULL : "the daemon is another user's";
}
