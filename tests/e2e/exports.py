"""What the tests of exports share with those in tests/interop."""

import gzip
import subprocess
import urllib.error
import urllib.request

from support import PATIENCE, free_port, functions

ALLOC_FIELDS = ["count", "bytes", "live_count", "live_bytes", "peak_bytes", "temporary_count"]
ODD_NAME = b"</script><img src=x onerror=alert(1)>]]>&amp;\"'\\;a\nb\x1b\xff\xef\xbf\xbf\xc3\xa9"
ODD_TEXT = "</script><img src=x onerror=alert(1)>]]>&amp;\"'\\;a?b?\ufffd?é"
TOKEN = "a-token"


def with_odd_names(program, folder):
    """A copy of `known` in which `leak` has ODD_NAME, under a file name that is odd too."""
    copy = folder / "odd <b>&\"'\\;\nname"
    subprocess.run(["objcopy", "-g", "--redefine-sym", b"leak=" + ODD_NAME, program, copy], check=True)
    return copy


def by_stack(sites, field):
    """As folded stacks have them: outermost first, and without zeros."""
    sums = {}
    for site in sites:
        stack = tuple(reversed(functions(site)))
        sums[stack] = sums.get(stack, 0) + site[field]
    return {stack: value for stack, value in sums.items() if value}


def read_folded(text):
    lines = [line.rpartition(" ") for line in text.splitlines()]
    return {tuple(stack.split(";")): int(value) for stack, _, value in lines}


class Server:
    """A daemon with --http."""

    def __init__(self, tapline, *options):
        self.address = f"127.0.0.1:{free_port()}"
        self.process = tapline.start_daemon("--http", self.address, *options, env={"TAPLINE_TOKEN": TOKEN})

    def get(self, path, status=200, authorization=f"Bearer {TOKEN}", method="GET"):
        headers = {"Authorization": authorization} if authorization else {}
        request = urllib.request.Request(f"http://{self.address}{path}", headers=headers, method=method)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            body = answer.read()
        assert answer.status == status, body
        return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body.decode()

    def metrics(self, query=""):
        lines = [line.rpartition(" ") for line in self.get("/metrics" + query).splitlines() if line[0] != "#"]
        return {series: float(value) for series, _, value in lines}
