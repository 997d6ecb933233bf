"""Times a case table's `triton_*`, `cudnn` and `flash2` rows on this machine's GPU.

    python3 validation/time_reference.py CASES.csv -o measured.csv

Each result is checked first. A row that does not compile, or is wrong, is named and left out.
"""

import argparse
import csv
import importlib
import math
import multiprocessing
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from time_zoo import RUNS, TOLERANCE, durations_us, launches_of
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton.tools.tensor_descriptor import TensorDescriptor

kernels = importlib.import_module("reference.triton_kernels")

Row = dict[str, str]

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "i32": torch.int32}
LIBRARIES = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash2": SDPBackend.FLASH_ATTENTION}
TILING = ("kernel", "dtype", "head_dim", "tile_m", "tile_n", "tile_k", "stages", "warps")
MEASURED = ("gpu", "registers", "smem_bytes", "spills", "time_us")


@dataclass(frozen=True)
class Case:
    launch: Callable[[], Any]
    expected: Callable[[], Any]


def numbers(row: Row, *keys: str) -> list[int]:
    return [int(row[key]) for key in keys]


def normal(row: Row, *shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=DTYPES[row["dtype"]])


def options(row: Row) -> dict[str, int]:
    return {"num_warps": int(row["warps"]), "num_stages": int(row["stages"])}


def gemm(row: Row) -> Case:
    m, n, k, tile_m, tile_n, tile_k = numbers(row, "m", "n", "k", "tile_m", "tile_n", "tile_k")
    a, b, c = normal(row, m, k), normal(row, k, n), normal(row, m, n)
    kernel, tensors = kernels.gemm_pointer, [a, b, c]
    if row["kernel"] == "triton_tma":
        boxes = [tile_m, tile_k], [tile_k, tile_n], [tile_m, tile_n]
        kernel, tensors = kernels.gemm_tma, list(map(TensorDescriptor.from_tensor, tensors, boxes))
    grid = (math.ceil(m / tile_m) * math.ceil(n / tile_n),)

    def launch() -> Any:
        kernel[grid](*tensors, m, n, k, tile_m, tile_n, tile_k, int(row["group_m"]), **options(row))
        return c

    return Case(launch, lambda: a @ b)


def attention(row: Row) -> Case:
    batch, heads, kv_heads, width = numbers(row, "batch", "q_heads", "kv_heads", "head_dim")
    queries, keys, causal = numbers(row, "seq_q", "seq_kv", "causal")
    q, out = (normal(row, batch, heads, queries, width) for _ in range(2))
    k, v = (normal(row, batch, kv_heads, keys, width) for _ in range(2))
    group, scale = heads // kv_heads, math.log2(math.e) / math.sqrt(width)

    def library(*backends: Any) -> Any:
        with sdpa_kernel([*backends]):
            attend = torch.nn.functional.scaled_dot_product_attention
            return attend(q, k, v, is_causal=bool(causal), enable_gqa=True)

    def expected() -> Any:
        return library(SDPBackend.FLASH_ATTENTION)

    if row["kernel"] in LIBRARIES:
        return Case(lambda: library(LIBRARIES[row["kernel"]]), expected)
    tile_m, tile_n = numbers(row, "tile_m", "tile_n")

    def prefill() -> Any:
        kernels.attention[queries // tile_m, batch * heads](
            q, k, v, out, keys, group, scale, width, tile_m, tile_n, bool(causal), **options(row)
        )
        return out

    if row["kernel"] == "triton_attention":
        return Case(prefill, expected)
    partition = int(row["partition"])
    parts = keys // partition
    partial = torch.empty((batch * heads, parts, width), device="cuda")
    weight = torch.empty((batch * heads, parts), device="cuda")

    def decode() -> Any:
        kernels.decode_partition[parts, batch * kv_heads](
            q, k, v, partial, weight, keys, partition, group, scale, width, tile_n, **options(row)
        )
        kernels.decode_merge[(batch * heads,)](partial, weight, out, parts, width, num_warps=4)
        return out

    return Case(decode, expected)


def atomic_reduce(row: Row) -> Case:
    m, n, k, tile_m, tile_n, warps = numbers(row, "m", "n", "k", "tile_m", "tile_n", "warps")
    # Small integers add exactly in any order.
    slices = torch.randint(-2, 3, (k, m, n), device="cuda").to(DTYPES[row["dtype"]])
    out = torch.zeros_like(slices[0])

    def launch() -> Any:
        kernels.atomic_reduce[m // tile_m, n // tile_n, k](
            slices, out, m, n, tile_m, tile_n, row["atomic"], row["order"], num_warps=warps
        )
        return out

    return Case(
        launch, lambda: slices.sum(0) if row["atomic"] == "add" else slices.amax(0).clamp(min=0)
    )


def case_of(row: Row) -> Case:
    return {"gemm": gemm, "attention": attention, "atomic_reduce": atomic_reduce}[row["op"]](row)


def is_right(row: Row) -> bool:
    """Also leaves the kernel in Triton's cache."""
    try:
        case = case_of(row)
        expected = case.expected().float()
        error = float((case.launch().float() - expected).norm() / expected.norm())
    except Exception as failure:  # Triton's and PyTorch's errors share no base.
        print(f"{','.join(row.values())} failed: {failure}", file=sys.stderr)
        return False
    if not error <= TOLERANCE:
        print(f"{','.join(row.values())} is {error:.2%} off", file=sys.stderr)
    return error <= TOLERANCE


def timed(rows: list[Row]) -> Iterator[Row]:
    """The rows have one `cache`. The footprint is that of a row's longest launch."""
    cases = [case_of(row).launch for row in rows]
    launched = [launches_of(case) for case in cases]
    durations = durations_us(cases, cold=rows[0]["cache"] == "cold")
    for row, launches, runs in zip(rows, launched, durations, strict=False):
        footprint = {}
        if launches:
            longest = launches[runs[0].index(max(runs[0]))]
            footprint = {key: str(getattr(longest, key)) for key in MEASURED[1:-1]}
        time_us = f"{statistics.median(map(sum, runs)):.2f}"
        yield row | footprint | {"gpu": torch.cuda.get_device_name(), "time_us": time_us}


def batches(rows: list[Row]) -> Iterator[list[Row]]:
    for cache in ("cold", "warm"):
        alike = (row for row in rows if row["cache"] == cache)
        while batch := list(islice(alike, 1000 // RUNS // 2)):
            yield batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("-j", "--jobs", type=int, help="processes that compile and check")
    arguments = parser.parse_args()
    with arguments.cases.open(newline="") as file:
        rows = list(csv.DictReader(file))
    # Neighbours go to one process, which then compiles their kernel once.
    rows.sort(key=lambda row: [row.get(key, "") for key in TILING])
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        verdicts = list(pool.map(is_right, rows, chunksize=4))
    right = [row for row, verdict in zip(rows, verdicts, strict=True) if verdict]
    print(f"Timing {len(right)} cases on {torch.cuda.get_device_name()}", flush=True)
    with arguments.output.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*dict.fromkeys([*rows[0], *MEASURED])], lineterminator="\n")
        writer.writeheader()
        for batch in batches(right):
            writer.writerows(timed(batch))
            file.flush()


if __name__ == "__main__":
    main()
