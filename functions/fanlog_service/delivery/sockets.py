"""A socket that stops reading from a server which never stops sending.

HTTP has several parts that may repeat without end, such as `102` replies and trailers. The HTTP client
parses them all and shows us none, so the only place to count them is below it.
"""

import errno
import socket
from typing import Any

MAX_REPLY_BYTES = 512 * 1024
# A read costs CPU however little it returns, so a reply that comes a byte at a time reaches the limit too.
LEAST_BYTES_PER_READ = 256

_TOO_LONG = "the reply passed Fanlog's limit"


class BoundedSocket(socket.socket):
    """Reading fails once too much has arrived since the last write."""

    _received = 0

    def send(self, *arguments: Any) -> int:
        self._received = 0
        return super().send(*arguments)

    def sendmsg(self, *arguments: Any) -> int:
        self._received = 0
        return super().sendmsg(*arguments)

    def recv(self, *arguments: Any) -> bytes:
        data = super().recv(*arguments)
        self._count(len(data))
        return data

    def recv_into(self, *arguments: Any, **keywords: Any) -> int:
        size = super().recv_into(*arguments, **keywords)
        self._count(size)
        return size

    def _count(self, size: int) -> None:
        if self._received >= MAX_REPLY_BYTES:
            raise OSError(errno.EMSGSIZE, _TOO_LONG)
        self._received += max(size, LEAST_BYTES_PER_READ)


def is_too_long(error: Exception) -> bool:
    """By its words, which are all that aiohttp keeps of a socket's error in the middle of a body."""
    return _TOO_LONG in str(error)
