"""Talks to tests/programs/timed_waits.c."""

import time
from pathlib import Path

from support import state_of, wait_until

ENDLESS_MS = 25000  # the most that a terminal takes
READABLE = {"epoll_wait", "epoll_pwait", "epoll_pwait2", "read", "readv", "recv", "recv_all", "recvmsg_all", "recvmmsg"}
READABLE |= {"sendfile_from", "terminal", "terminal_some"}


class Waits:
    def __init__(self, tapline, *command, **more):
        self.process = tapline.spawn(*command, **more)
        self.pid, self.count = map(int, self.process.stdout.readline().split())
        self.names = command[command.index(ENDLESS_MS) + 1 :] if ENDLESS_MS in command else ()
        self.results, self.took_ms = {}, {}
        self.await_sleep()
        self.start = time.monotonic()

    def await_sleep(self):
        tasks = Path(f"/proc/{self.pid}/task")
        wait_until(lambda: all(state_of(task) == "S" for task in tasks.iterdir()))

    def reach(self, ms):
        time.sleep(max(0, self.start + ms / 1000 - time.monotonic()))

    def tell(self):
        print(file=self.process.stdin, flush=True)

    def read(self, names=None):
        while len(self.results) < self.count and not (names is not None and names <= set(self.results)):
            name, result, took_us = self.process.stdout.readline().split()
            self.results[name], self.took_ms[name] = int(result), int(took_us) / 1000
        return self.results

    def end(self):
        """Ends each wait by input or else by a signal, and gives the results."""
        self.tell()
        self.read(READABLE & set(self.names or READABLE))
        self.await_sleep()
        self.tell()
        return self.read()
