"""`seqvat predict` on two cores against the Spark and Ray examples with two workers each, on a table with nulls.

Each time is of a whole command, the cluster's start included. Memory is the peak of its largest Python worker.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
from pyarrow import parquet

from benchmarks.shared.timing import SEQVAT

EXAMPLES = Path(__file__).parents[2] / "examples/cluster"
FILES = 4
SETTINGS = {
    "PYSPARK_PYTHON": sys.executable,
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "OMP_NUM_THREADS": "2",
}
ON_LOCAL_RAY = "import ray, runpy, sys; ray.init(num_cpus=2, include_dashboard=False); runpy.run_path(sys.argv.pop(1))"


def write_table(lines: list[str], rows: int, folder: Path) -> None:
    texts = [None if row % 20 == 0 else line for row, line in enumerate(islice(cycle(lines), rows))]
    table, size = pa.table({"id": range(rows), "text": texts}), -(-rows // FILES)
    folder.mkdir()
    for number in range(FILES):
        parquet.write_table(table.slice(number * size, size), folder / f"{number}.parquet", row_group_size=50_000)


def measure(command: list[object]) -> tuple[float, list[int]]:
    """Seconds, and megabytes by the middle and by the end."""
    started, peaks = time.perf_counter(), [0]
    job = psutil.Popen(list(map(str, command)), env=os.environ | SETTINGS, stdout=subprocess.DEVNULL)
    while job.poll() is None:
        with suppress(psutil.Error):
            workers = (
                each.memory_info()
                for each in job.children(recursive=True)
                if each.name().startswith(("python", "ray::"))
            )
            peaks.append(max([peaks[-1], *((each.rss - each.shared) >> 20 for each in workers)]))
        time.sleep(0.5)
    if job.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, [peaks[len(peaks) // 2], peaks[-1]]


def spans_in(path: Path) -> pa.Table:
    table = parquet.read_table(path, columns=["id", "spans"])
    table = table.set_column(0, "id", table["id"].cast(pa.int64())).sort_by("id")
    spans = table["spans"].combine_chunks()
    fields = {name: spans.flatten().field(name) for name in ("label", "start", "end")}
    return pa.table(fields | {"row": spans.value_parent_indices()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path, help="a row a line, repeated as needed")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    model, seconds = arguments.model.absolute(), {}
    with TemporaryDirectory() as name:
        out, table = Path(name), Path(name, "table")
        write_table(arguments.text.read_text(encoding="utf-8").splitlines(), arguments.rows, table)
        commands = {
            "predict": [
                *SEQVAT,
                "predict",
                model,
                table,
                "--output-format",
                "parquet",
                "--output-file",
                out / "predict",
            ],
            "Spark": [sys.executable, EXAMPLES / "on_spark.py", model, table, out / "Spark"],
            "Ray": [sys.executable, "-c", ON_LOCAL_RAY, EXAMPLES / "on_ray.py", model, table, out / "Ray"],
        }
        for way, command in commands.items():
            seconds[way], megabytes = measure(command)
            print(
                f"{way}: {seconds[way]:.0f} s, {seconds['predict'] / seconds[way]:.0%} of predict's speed, "
                f"{megabytes[0]} MB by the middle and {megabytes[1]} by the end, "
                f"the same spans: {spans_in(out / way).equals(spans_in(out / 'predict'))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
