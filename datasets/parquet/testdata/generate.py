"""Writes the samples with pandas and Arrow. Run it in this folder."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

rents = pd.read_csv("../../../examples/ownmodel/rents.csv").sample(60, random_state=1)
rents.to_csv("rents.csv")
rents.to_parquet("rents.parquet", row_group_size=25)

moment = dt.datetime(2024, 1, 31, 9, 30)  # noqa: DTZ001, as one column has no zone
types = pa.table(
    {
        "flag": [True, None],
        "small": pa.array([-3, 4], pa.int8()),
        "unsigned": pa.array([2**32 - 1, 0], pa.uint32()),
        "code": pa.array([2**64 - 1, 1], pa.uint64()),
        "half": pa.array(np.array([1.5, -2], np.float16)),
        "single": pa.array([0.25, float("nan")], pa.float32()),
        "price": pa.array([Decimal("-1.234"), Decimal(20)], pa.decimal128(20, 3)),
        "day": [moment.date(), None],
        "moment": pa.array([moment, None], pa.timestamp("ms")),
        "kind": pa.array(["é", " b"]).dictionary_encode(),
        "tokens": [[1, 2], []],
        "size": [{"width": 1, "height": 2}, None],
    }
)
pq.write_table(types, "types.parquet", compression="zstd", store_schema=False)
pq.write_table(types, "spark.parquet", compression="gzip", store_schema=False, use_deprecated_int96_timestamps=True)

turns = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]
calls = [{"role": "user", "content": "r"}, {"role": "assistant", "content": "b", "steps": [[1.5], [], None, [2, None]]}]
pq.write_table(pa.table({"id": [1, 2, 3], "messages": [turns, turns * 2, calls]}), "chats.parquet", row_group_size=2)
