"""The default run against --exact, on seeded random pairs of a machine and a kernel."""

import itertools
import runpy
from pathlib import Path
from statistics import mean

import pytest
import torch
import triton
import triton.language as tl

import tilesim
from tilesim.triton import capture

script = runpy.run_path(str(Path(__file__).parents[2] / "validation/sampling_error.py"))


@triton.jit
def row_sums(x, out, n):
    row = x + tl.program_id(0).to(tl.int64) * n
    total = tl.zeros([1024], tl.float32)
    for start in range(0, n, 1024):
        total += tl.load(row + start + tl.arange(0, 1024))
    tl.store(out + tl.program_id(0), tl.sum(total))


@pytest.mark.filterwarnings("ignore::tilesim.TilesimWarning")
def test_random_pairs_stay_within_the_budget():
    found = list(itertools.islice(script["differences"](0, [], 1_000_000), 40))
    assert sum(one.skipped > 0 for one in found) >= 4
    for errors in ([one.time for one in found], [one.memory_bytes for one in found]):
        assert mean(map(abs, errors)) < 0.003
        assert max(map(abs, errors)) < 0.015


@pytest.mark.parametrize("rows, width", [(1 << 17, 1 << 12), (64, 1 << 23)], ids=["waves", "loop"])
def test_a_captured_kernel_is_sampled(rows, width):
    x, out = torch.empty(rows, width, dtype=torch.float16), torch.empty(rows)
    with capture("h100") as program:
        row_sums[(rows,)](x, out, width)
    quick, exact = tilesim.run(program, "h100"), tilesim.run(program, "h100", exact=True)
    assert quick["skipped_us"] > quick["time_us"] / 3
    assert quick["time_us"] == pytest.approx(exact["time_us"], rel=0.005)
    assert quick["dram_read_bytes"] == pytest.approx(exact["dram_read_bytes"], rel=0.005)
