"""The tokens that a job has paid for, and its limit."""

import threading
from collections.abc import Callable

from seqvat.common.errors import SeqvatError


class OutOfTokens(SeqvatError):
    """The next request could pass the limit."""


class Spending:
    """Counts requests and tokens.

    A request reserves the most that it could cost before it is sent, so the limit holds with many under way.
    """

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.requests = 0
        self.tokens = 0
        self.is_exact = True
        """False once a request has been counted at its reservation, for want of the server's own count."""
        self.on_change: Callable[[], None] = lambda: None
        """Called before each request is sent and after it has ended, by one thread at a time."""
        self._reserved = 0
        self._settled = threading.Condition()

    @property
    def left(self) -> float:
        return float("inf") if self.limit is None else self.limit - self.tokens

    def reserve(self, most: int) -> None:
        """Count a request and set its tokens aside. Wait for the requests under way, if they might leave enough."""
        with self._settled:
            self._settled.wait_for(lambda: not self._reserved or self._reserved + most <= self.left)
            if most > self.left:
                raise OutOfTokens(
                    f"the limit of {self.limit:,} tokens is reached: {self.tokens:,} are spent, "
                    f"and the next request could take {most:,}"
                )
            self.requests += 1
            self.on_change()
            self._reserved += most

    def settle(self, reserved: int, used: int | None) -> None:
        with self._settled:
            self._reserved -= reserved
            self.tokens += reserved if used is None else used
            self.is_exact &= used is not None
            self._settled.notify_all()
            self.on_change()

    def __str__(self) -> str:
        return f"{'' if self.is_exact else 'at most '}{self.tokens:,} tokens in {self.requests:,} requests"
