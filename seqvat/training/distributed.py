"""The processes of a job started by torchrun. Alone, every method is the identity."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as distributed

from seqvat.common.errors import SeqvatError
from seqvat.common.torchrun import is_one_of_several

T = TypeVar("T")


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_writer(self) -> bool:
        return self.rank == 0

    @classmethod
    @contextmanager
    def join(cls, device: torch.device) -> Iterator["World"]:
        if not is_one_of_several():
            yield cls(device)
            return
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        owns_group = not distributed.is_initialized()
        if owns_group:
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        try:
            yield cls(device, distributed.get_rank(), distributed.get_world_size())
        finally:
            if owns_group:
                distributed.destroy_process_group()

    def gather(self, mine: T) -> list[T]:
        """Return the list of every process's value, in every process."""
        if self.size == 1:
            return [mine]
        everyone: list[Any] = [None] * self.size
        distributed.all_gather_object(everyone, mine)
        return everyone

    def from_writer(self, action: Callable[[], T]) -> T:
        """Run `action` in the writer alone. All get its result, or its error."""
        if self.size == 1:
            return action()
        outcome: list[Any] = [None, None]
        if self.is_writer:
            try:
                outcome[0] = action()
            except SeqvatError as error:
                outcome[1] = str(error)
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise SeqvatError(outcome[1])
        result: T = outcome[0]
        return result

    def map(self, work: Callable[[list[Any]], list[T]], items: Sequence[Any]) -> list[T]:
        """Return `work(items)`, with each item done by exactly one process."""
        shares = self.gather(work(list(items[self.rank :: self.size])))
        return [shares[place % self.size][place // self.size] for place in range(len(items))]
