"""The `seqvat` command as a process of its own."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    # Imports make many objects and no garbage. By default the collector walks them dozens of times, and again at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from seqvat.cli import main

    main(prog_name="seqvat")


if __name__ == "__main__":
    run()
