"""What torchrun tells each of the processes that it starts. Asking needs no torch."""

import os


def is_one_of_several() -> bool:
    """Return whether torchrun started other processes beside this one."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def is_writer() -> bool:
    """Return whether this is the one process that writes files and messages."""
    return not is_one_of_several() or os.environ.get("RANK", "0") == "0"
