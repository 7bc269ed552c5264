"""Timing that is fair on a noisy machine: contenders take turns, and each gets its median."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

SEQVAT = [sys.executable, "-m", "seqvat"]


def in_turn(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int,
    warm_up: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Median seconds a call."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + warm_up):
        for name, work in contenders.items():
            started = clock()
            work()
            times[name].append(clock() - started)
    return {name: statistics.median(seconds[warm_up:]) for name, seconds in times.items()}


def measure_command(*command: object) -> tuple[float, float]:
    """Wall seconds and peak resident megabytes of a command that must succeed."""
    # A process inherits its parent's peak memory, so this small script starts the command.
    seconds, megabytes = subprocess.check_output([sys.executable, __file__, *map(str, command)]).split()
    return float(seconds), float(megabytes)


if __name__ == "__main__":
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
