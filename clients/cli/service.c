/* Lets `run` stand before the command of a systemd unit. */
#include "clients/cli/launch.h"

#include <stdlib.h>
#include <unistd.h>

/* A program ignores the sockets and the watchdog that were meant for a pid other than its own. */
static void hand_over(const struct launch *launch)
{
    (void)launch;
    static const char *const variables[] = {"LISTEN_PID", "WATCHDOG_PID"};
    char own[16];
    snprintf(own, sizeof own, "%d", getpid());
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *meant = getenv(variables[i]);
        if (meant && strtol(meant, NULL, 10) == getppid())
            setenv(variables[i], own, true);
    }
}

static const struct launch_step service_step = {.in_child = hand_over};
REGISTER(launch_steps, service_step);
