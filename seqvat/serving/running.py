"""Running the app under Hypercorn, which closes a connection whose client says nothing."""

import asyncio
import math
import signal
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from hypercorn.asyncio import serve
from hypercorn.config import Config

from seqvat.common.errors import SeqvatError

IDLE_SECONDS = 5.0
"""How long a connection may wait for the headers of its next request."""

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def bind(host: str, port: int) -> socket.socket:
    """Return a socket that is bound to the address.

    That comes before the model loads, so a taken port fails at once.
    """
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        # On Windows, SO_REUSEADDR would let a second server take a port that is in use.
        listener.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
        listener.bind(address)
    except OSError as error:
        raise SeqvatError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return listener


async def first_signal() -> None:
    """Wait for Ctrl-C or SIGTERM. After that, another ends the process at once."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    await stop.wait()
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def run_server(app: Any, listener: socket.socket, until: Callable[[], Awaitable[object]] = first_signal) -> None:
    """Serve on a bound socket until `until` returns, and then finish the requests in flight, however long they take."""
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.backlog = 2_048
    config.keep_alive_timeout = IDLE_SECONDS
    config.graceful_timeout = math.inf
    config.loglevel = "WARNING"
    asyncio.run(serve(app, config, shutdown_trigger=until))
