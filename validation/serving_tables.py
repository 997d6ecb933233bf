"""Turns a sample of one of ai-dynamo/aiconfigurator's tables into cases for `tilesim compare`.

    python3 serving_tables.py h100_sxm/attention/vllm/0.24.0/context_attention_perf.parquet > c.csv

It needs pyarrow. The rows are shuffled by the seed, so samples that differ in --skip share no row.
"""

import argparse
import csv
import random
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet

Row = Mapping[str, Any]
Case = dict[str, object]


class LeftOut(Exception):
    """A row that times something that no case describes. The message says what."""


def microseconds(row: Row) -> float:
    return float(row["latency"]) * 1000


def attention(row: Row) -> Case:
    if not str(row["kernel_source"]).endswith("fa3"):
        raise LeftOut("not FlashAttention-3")
    return {
        "op": "attention",
        "kernel": "flash3" if row["op_name"] == "context_attention" else None,
        "batch": row["batch_size"],
        "q_heads": row["num_heads"],
        "kv_heads": row["num_key_value_heads"],
        "seq_q": row["isl"],
        "seq_kv": row["isl"] + row["step"],
        "head_dim": row["head_dim"],
        "causal": 1,
        "window": row.get("window_size") or None,
        "dtype": {"bfloat16": "bf16", "fp8": "fp8"}[row["kv_cache_dtype"]],
        "out_dtype": "bf16",
        "cache": "warm",
        "time_us": microseconds(row),
    }


# By a table's `op_name`. Each gives a case with its `time_us`, or raises LeftOut.
CASES: dict[str, Callable[[Row], Case]] = {
    "context_attention": attention,
    "generation_attention": attention,
}


def case_of(row: Row, longest_us: float) -> Case:
    if row["op_name"] not in CASES:
        raise LeftOut(f"a table of {row['op_name']}")
    if microseconds(row) > longest_us:
        raise LeftOut(f"over {longest_us:g} us")
    return {"gpu": row["device"], **CASES[row["op_name"]](row)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("--rows", type=int, default=150, help="cases in the sample (150)")
    parser.add_argument("--skip", type=int, default=0, help="shuffled rows to pass over first (0)")
    parser.add_argument("--seed", type=int, default=1, help="of the shuffle (1)")
    parser.add_argument("--longest-us", type=float, default=float("inf"), help="leave out longer")
    arguments = parser.parse_args()
    try:
        rows: list[Row] = pyarrow.parquet.read_table(arguments.table).to_pylist()
    except (OSError, ValueError) as error:
        parser.error(f"{arguments.table} cannot be read as Parquet: {error}")
    random.Random(arguments.seed).shuffle(rows)

    cases: list[Case] = []
    left_out: Counter[str] = Counter()
    for row in rows[arguments.skip :]:
        if len(cases) == arguments.rows:
            break
        try:
            cases.append(case_of(row, arguments.longest_us))
        except LeftOut as reason:
            left_out[str(reason)] += 1
    for why, count in left_out.most_common():
        print(f"Left out {count} rows: {why}.", file=sys.stderr)
    if not cases:
        sys.exit(f"{arguments.table} has no row that can be compared.")
    writer = csv.DictWriter(sys.stdout, list({key: None for case in cases for key in case}))
    writer.writeheader()
    writer.writerows(cases)


if __name__ == "__main__":
    main()
