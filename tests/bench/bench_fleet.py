"""What a service costs the daemon in CPU time and memory, and what each scrape of it does."""

import json
import secrets
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable

from harness import WORKLOADS, Bench, row

SCRAPES = 20


class Daemon:
    """A daemon with --http, to be stopped by the bench."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.token = secrets.token_hex()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ready:
            ready.bind(str(bench.folder / "ready"))
            ready.settimeout(60)
            env = bench.env({"TAPLINE_TOKEN": self.token, "NOTIFY_SOCKET": ready.getsockname()})
            self.process = subprocess.Popen([bench.tapline + "d", "--http", self.address], env=env)
            ready.recv(100)

    def cpu_ms(self, work: Callable[[], object]) -> float:
        clock = ~self.process.pid << 3 | 2  # as clock_getcpuclockid makes it
        start = time.clock_gettime(clock)
        work()
        self.megabytes()
        return (time.clock_gettime(clock) - start) * 1e3

    def megabytes(self) -> float:
        """Its RSS, once it has all events so far."""
        self.bench.run([self.bench.tapline, "ps"])
        status = json.loads(self.bench.run([self.bench.tapline, "status", "--json"]))
        return float(status["rss_bytes"]) / 1e6

    def scrape(self, path: str) -> None:
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"http://{self.address}{path}", headers=headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(SCRAPES):
            with opener.open(request) as answer:
                answer.read()


class Service:
    """A profiled program that answers each line of its input with a line."""

    def __init__(self, bench: Bench, *arguments: str) -> None:
        self.process = subprocess.Popen(
            [bench.tapline, "run", "-q", *arguments],
            cwd=bench.folder,
            env=bench.env(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.do("")

    def do(self, line: str) -> None:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(line)
        self.process.stdin.flush()
        self.process.stdout.readline()


def benchmark(bench: Bench) -> None:
    root = WORKLOADS.parents[2]
    for name in "puppet", "many_stacks":
        source = f"{root}/tests/programs/{name}.c"
        bench.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{root}/src", "-o", name, source])
    daemon = Daemon(bench)
    row("Daemon alone", f"{daemon.megabytes():.1f} MB")
    services = [Service(bench, "./puppet")]
    services[0].do("hold 1 1\n")
    bench.run([bench.tapline, "report"])
    before = daemon.megabytes()
    row("With libc's symbols", f"{before:.1f} MB")
    services += [Service(bench, "./puppet") for _ in range(10)]
    row("An idle session", f"{(daemon.megabytes() - before) / 10:.2f} MB")
    row("  each second", f"{daemon.cpu_ms(lambda: time.sleep(10)) / 10 / len(services):.2f} ms")

    churn = daemon.cpu_ms(lambda: services[0].do("churn 20000000 64\n")) / 20
    row("1M allocations and frees", f"{churn:.0f} ms")
    before = daemon.megabytes()
    services[0].do("hold 1000000 64\n")
    row("1M live blocks", f"{daemon.megabytes() - before:.1f} MB")

    before = daemon.megabytes()
    services.append(Service(bench, "./many_stacks", "100000", "stay"))
    row("100,000 stacks", f"{daemon.megabytes() - before:.1f} MB")
    for path in "/metrics", "/debug/pprof/allocs":
        cost = daemon.cpu_ms(lambda: daemon.scrape(f"{path}?session=many_stacks")) / SCRAPES
        row(f"  {path}", f"{cost:.1f} ms")
    for service in services:
        service.process.communicate()
