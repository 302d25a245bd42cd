"""Sockets in the state folder, whose permissions decide who may use them."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """Through a descriptor of the folder, whose own path may be too long for a socket's address."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


class LocalServer:
    """Hands each connection to `serve`, in one thread. Its caller holds the state folder's lock."""

    def __init__(self, path: Path, serve: Callable[[socket.socket], None]) -> None:
        self._path, self._serve = path, serve
        self._closing = False
        self._listener = socket.socket(socket.AF_UNIX)
        self._thread = threading.Thread(target=self._accept, name=path.stem, daemon=True)

    def start(self, abstract_address: str | None = None) -> None:
        """At its path, unless it is given an address that has no file. Raises OSError."""
        if abstract_address:
            self._listener.bind(abstract_address)
        else:
            self._path.unlink(missing_ok=True)  # It is a dead process's.
            with socket_address(self._path) as address:
                self._listener.bind(address)
            self._path.chmod(0o660)
        self._listener.listen()
        self._thread.start()

    def close(self, timeout_s: float) -> None:
        self._closing = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # This wakes `accept`, which closing would not.
            self._path.unlink()
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        self._listener.close()

    def _accept(self) -> None:
        while not self._closing:
            with suppress(OSError):
                self._serve(self._listener.accept()[0])
