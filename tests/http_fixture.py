"""A folder served over HTTP on loopback."""

import base64
import http.server
import threading

import pytest


class _Handler(http.server.SimpleHTTPRequestHandler):
    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def do_GET(self):
        self.server.requests.append(self.path)
        login = self.server.login and f"Basic {base64.b64encode(self.server.login).decode()}"
        if self.headers["Authorization"] == login:
            super().do_GET()
        else:
            self.send_error(401)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """`serve(folder)` gives a server with a `url`, and the paths of its `requests`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    started = []

    def start(folder, login=None):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.folder, server.login, server.requests = folder, login, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()
