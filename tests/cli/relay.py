"""A cable that can be cut: it passes TCP on to a server, and loses what is sent meanwhile."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, address):
        host, port = address.split(":")
        self._far, self._ends, self._is_cut = (host, int(port)), [], False
        self._lock = threading.Lock()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self.callers = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._server.accept()[0]:
                with self._lock:
                    self.callers += 1
                    if self._is_cut:
                        near.close()
                        continue
                    far = socket.create_connection(self._far)
                    self._ends += [near, far]
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        with self._lock:
            self._is_cut = True
            for end in self._ends:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        self._server.shutdown(socket.SHUT_RDWR)
        for end in [self._server, *self._ends]:
            end.close()
