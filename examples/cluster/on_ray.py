"""Tag a Parquet table's `text` column on Ray: MODEL INPUT OUTPUT."""

import sys

import ray

import seqvat

model_path, source, target = sys.argv[1:]
model = seqvat.load(model_path)
table = ray.data.read_parquet(source)
table.map_batches(model.tag_table, batch_format="pyarrow", batch_size=10_000).write_parquet(target)
