"""Relay one loopback port to another at a limited rate: slow_link.py LISTEN TARGET MBPS."""

import contextlib
import socket
import sys
import threading
import time

listen, target, mbps = map(int, sys.argv[1:])


def pump(source, sink):
    due = 0.0
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            now = time.monotonic()
            due = max(due, now - 0.002) + len(data) / (mbps * 1e6)
            time.sleep(max(0.0, due - now))
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


server = socket.create_server(("127.0.0.1", listen))
while True:
    ends = server.accept()[0], socket.create_connection(("127.0.0.1", target))
    for source, sink in (ends, ends[::-1]):
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=pump, args=(source, sink), daemon=True).start()
