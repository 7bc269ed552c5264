"""The tokens that a job has paid for, and its limit."""

import threading

from seqvat.common.errors import SeqvatError


class OutOfTokens(SeqvatError):
    """The next request could pass the limit."""


class Spending:
    """A request reserves the most that it could cost before it is sent, so the limit holds with many under way."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.requests = 0
        self.tokens = 0
        self.is_exact = True
        """False once a request has been counted at its reservation, for want of the server's own count."""
        self._reserved = 0
        self._settled = threading.Condition()

    @property
    def left(self) -> float:
        return float("inf") if self.limit is None else self.limit - self.tokens

    def reserve(self, most: int) -> None:
        """Waits for the requests under way, if they might leave enough."""
        with self._settled:
            self._settled.wait_for(lambda: not self._reserved or self._reserved + most <= self.left)
            if most > self.left:
                raise OutOfTokens(
                    f"the limit of {self.limit:,} tokens is reached: {self.tokens:,} are spent, "
                    f"and the next request could take {most:,}"
                )
            self._reserved += most

    def settle(self, reserved: int, used: int | None) -> None:
        with self._settled:
            self._reserved -= reserved
            self.requests += 1
            self.tokens += reserved if used is None else used
            self.is_exact &= used is not None
            self._settled.notify_all()

    def __str__(self) -> str:
        return f"{'' if self.is_exact else 'at most '}{self.tokens:,} tokens in {self.requests:,} requests"
