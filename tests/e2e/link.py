"""A TCP link to a daemon, which a test can hold up."""

import contextlib
import socket
import threading

from support import free_port


def relay(source, sink, flowing):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            flowing.wait()
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def daemon_behind_link(tapline):
    """Gives the address to connect to, and an event that is set while the link flows."""
    port = free_port()
    tapline.start_daemon("--listen", f"tcp:127.0.0.1:{port}")
    flowing = threading.Event()
    flowing.set()

    def serve(listener):
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for source, sink in ends, ends[::-1]:
                    threading.Thread(target=relay, args=(source, sink, flowing), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        yield f"tcp:127.0.0.1:{listener.getsockname()[1]}", flowing
