/*
 * A service on libsystemd. It holds 1,000 bytes, logs what it was given and each signal that ends
 * it, answers on an activated socket with its pid, and feeds the watchdog until it gets SIGUSR1.
 */
#include "../keep.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { FEED_MS = 200, LINGER_MS = 1000 };

SITE static void hold(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(100));
}

static void answer(void)
{
    int peer = accept(SD_LISTEN_FDS_START, NULL, NULL);
    dprintf(peer, "%d\n", getpid());
    close(peer);
}

static int log_signal(int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        exit(1);
    dprintf(STDOUT_FILENO, "signal %u\n", info.ssi_signo);
    return (int)info.ssi_signo;
}

int main(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGABRT);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int sockets = sd_listen_fds(0);
    int feeding = sd_watchdog_enabled(0, NULL);
    struct pollfd inputs[] = {{signalfd(-1, &set, 0), POLLIN, 0},
                              {sockets > 0 ? SD_LISTEN_FDS_START : -1, POLLIN, 0}};
    hold();
    dprintf(STDOUT_FILENO, "started sockets=%d watchdog=%d\n", sockets, feeding > 0);
    sd_notify(0, "READY=1");

    for (int number = 0; number != SIGTERM;) {
        if (feeding > 0)
            sd_notify(0, "WATCHDOG=1");
        poll(inputs, 2, FEED_MS);
        if (inputs[1].revents)
            answer();
        number = inputs[0].revents ? log_signal(inputs[0].fd) : 0;
        if (number == SIGUSR1)
            feeding = 0;
        if (number == SIGABRT)
            abort();
    }
    /* A second SIGTERM would show in the log. */
    if (poll(inputs, 1, LINGER_MS) > 0)
        log_signal(inputs[0].fd);
    return 0;
}
