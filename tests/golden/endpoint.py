"""The probes' mock model, served on loopback."""

import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from tests.probes.conftest import Mock, reader


@contextmanager
def mock_endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.answer, server.continues, server.window, server.seen = reader, True, 8192, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
