"""Tag a Parquet table's `text` column on Spark: MODEL INPUT OUTPUT."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

import seqvat

model_path, source, target = sys.argv[1:]
spark, model = SparkSession.builder.getOrCreate(), seqvat.load(model_path)
table = spark.read.parquet(source)
schema = StructType([*table.schema, *from_arrow_schema(model.table_schema)])
table.mapInArrow(lambda batches: map(model.tag_table, batches), schema).write.parquet(target)
