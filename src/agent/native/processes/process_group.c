/*
 * Alone, a shell's command leads its process group already, and setpgid changes nothing. Under
 * `run` it makes a new group, which does not have the terminal. So `run` is told, and can hand it
 * over.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/stream/patience.h"
#include "agent/core/syscall_x86_64.h"
#include "agent/native/processes/confinement.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* `run` answers at once, unless it is stopped. */
enum { MAX_NAPS = 2000, NAP_MS = 1 };

EXPORT int hook_setpgid(pid_t pid, pid_t group) __asm__("setpgid");
EXPORT int hook_setpgrp(void) __asm__("setpgrp");

static __typeof__(hook_setpgid) *real_setpgid;

static void find(void)
{
    real_setpgid = (__typeof__(real_setpgid))dynsym_next("setpgid");
}

const struct agent_part process_group_part = {.find = find};

static bool is_program_of_run(pid_t pid)
{
    return agent_settings.client_pid && !confinement_is_fatal() &&
           (!pid || (uint64_t)pid == agent_settings.root_pid) &&
           (uint64_t)getpid() == agent_settings.root_pid &&
           (uint64_t)getppid() == agent_settings.client_pid;
}

/* Waits for the answer, because the program's next call may read from the terminal. */
static void tell_run(void)
{
    struct run_page *page = patience_map_page();
    uint32_t answers = page ? page->group_changes : 0;
    long run = (long)agent_settings.client_pid;
    if (syscall_directly(SYS_tgkill, run, run, RUN_GROUP_SIGNAL, 0) == 0) {
        for (int naps = 0; page && page->group_changes == answers && naps < MAX_NAPS; naps++)
            syscall_directly(SYS_poll, 0, 0, NAP_MS, 0);
    }
    run_page_unmap(page);
}

static int set_group(pid_t pid, pid_t group)
{
    if (UNLIKELY(!real_setpgid))
        find();
    int rc = real_setpgid(pid, group);
    int saved = errno;
    if (rc == 0 && is_program_of_run(pid))
        tell_run();
    errno = saved;
    return rc;
}

int hook_setpgid(pid_t pid, pid_t group)
{
    return set_group(pid, group);
}

int hook_setpgrp(void)
{
    return set_group(0, 0);
}
