#include "daemon/sources/ending.h"

#include "common/pidfd.h"
#include "common/procfs/stat.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel's struct pidfd_info, which is newer than the headers that we build with. */
struct process_info {
    uint64_t mask;
    uint8_t unused[52];
    int32_t wait_status;
};

#define GET_PROCESS_INFO _IOWR(0xff, 11, struct process_info)

enum { INFO_EXIT = 1 << 3 };

/* Works once the process has been reaped, from Linux 6.15 on. */
static int status_of_reaped(int pidfd)
{
    struct process_info info = {.mask = INFO_EXIT};
    return ioctl(pidfd, GET_PROCESS_INFO, &info) == 0 && info.mask & INFO_EXIT ? info.wait_status
                                                                               : -1;
}

/* The link needs the same leave as the status, and a zombie's leads nowhere. */
static bool may_see_status(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, &(char){0}, 1) < 0 && errno == ENOENT;
}

/* The field also reads 0 where we may not see it. */
static int status_of_zombie(int pidfd, pid_t pid)
{
    uint64_t status = 0;
    bool is_known =
        stat_find_field(pid, STAT_EXIT_CODE, &status) && (status || may_see_status(pid));
    bool same_process = pidfd_kill(pidfd, 0) == 0;
    return is_known && same_process ? (int)status : -1;
}

int ending_wait_status(int pidfd, pid_t pid)
{
    int status = status_of_zombie(pidfd, pid);
    return status >= 0 ? status : status_of_reaped(pidfd);
}
