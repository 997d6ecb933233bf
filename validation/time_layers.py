"""Checks and times the Triton kernels of validation/layers on this machine's GPU.

    python3 validation/time_layers.py validation/data/h100_layers.csv -o mine.csv

Each row of the table is a case. It is timed as time_zoo.py does, and written with its new time.
"""

import argparse
import csv
import importlib
import multiprocessing
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from time_zoo import durations_us, launches_of

Row = dict[str, str]

MODULES = {"linear_attention": "recurrence", "mamba2": "recurrence", "causal_conv1d": "conv1d"}
TOLERANCE = 0.02
CASES_A_PROFILE = 12
# Rows that differ only in these run the same compiled code.
SIZES = ("batch", "seq_q", "seq_kv", "v_heads", "groups", "channels", "top_k", "time_us")


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def prepare(row: Row) -> tuple[ModuleType, dict[str, Any], tuple[torch.Tensor, ...]]:
    words = {"true": True, "false": False}
    case = {key: int(x) if x.isdigit() else words.get(x, x) for key, x in row.items() if x}
    module = importlib.import_module("layers." + MODULES.get(row["op"], row["op"]))
    torch.manual_seed(0)
    return module, case, module.inputs(case, random)


def right_rows(rows: list[Row]) -> list[Row]:
    """Compiles the rows' kernels into Triton's cache, and returns those whose result is right."""
    right = []
    for row in rows:
        try:
            module, case, inputs = prepare(row)
            if not (error := module.error(case, *inputs)) <= TOLERANCE:
                raise ArithmeticError(f"it is {error:.2%} off")
            right.append(row)
        except Exception as failure:  # Triton's and PyTorch's errors share no base.
            print(",".join(row.values()), "failed:", failure, file=sys.stderr)
    torch.cuda.empty_cache()
    return right


def timed(rows: tuple[Row, ...]) -> Iterator[Row]:
    cases = [partial(module.launch, case, *inputs) for module, case, inputs in map(prepare, rows)]
    launched = [launches_of(case) for case in cases]
    durations = durations_us([*cases], names={launch.name for launch in sum(launched, [])})
    for row, launches, runs in zip(rows, launched, durations, strict=False):
        each = [
            f"{launch.name}:{statistics.median(times):.2f}:{launch.registers}:{launch.smem_bytes}"
            for launch, times in zip(launches, zip(*runs, strict=True), strict=True)
        ]
        yield row | {
            "gpu": torch.cuda.get_device_name(),
            "time_us": f"{statistics.median(map(sum, runs)):.2f}",
            "note": " ".join(each),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("-j", "--jobs", type=int, help="processes that compile and check")
    arguments = parser.parse_args()
    with arguments.cases.open(newline="") as file:
        rows = [row | {"note": ""} for row in csv.DictReader(file)]
    alike = defaultdict(list)
    for row in rows:
        alike[tuple(value for key, value in row.items() if key not in SIZES)].append(row)
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        right = sum(pool.map(right_rows, alike.values()), [])
    print(f"Timing {len(right)} of {len(rows)} cases", flush=True)
    with arguments.output.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        for some in batched((row for row in rows if row in right), CASES_A_PROFILE):
            writer.writerows(timed(some))
            file.flush()


if __name__ == "__main__":
    main()
