"""The limits of taplined(1) that are times. `make test-long` runs these."""

import contextlib
import select
import socket

from support import PATIENCE, free_port


def test_a_peer_that_never_gives_the_token_is_dropped(tapline):
    port = free_port()
    tapline.start_daemon("--listen", f"tcp:127.0.0.1:{port}")
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as silent:
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as slow:
            slow.sendall(b'{"jsonrpc":')
            assert silent.recv(1) == slow.recv(1) == b""


def test_a_client_that_never_reads_is_dropped(tapline):
    tapline.profile("true")
    with tapline.connect() as deaf:
        deaf.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                deaf.send(b'{"jsonrpc":"2.0","id":1,"method":"report"}\n' * 100)
        hang_up = select.poll()
        hang_up.register(deaf, select.POLLRDHUP)
        assert hang_up.poll(2 * PATIENCE * 1000)
