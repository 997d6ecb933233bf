"""Runs random pairs of a machine and a kernel by default and with --exact, and compares them.

    python3 validation/sampling_error.py --pairs 1000 [KERNEL.tiles...]

The files, such as those that zoo.py --keep writes, are drawn among the bundled operations. It
prints the pairs that differ most, and then the mean and the worst difference.
"""

import argparse
import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import tilesim

Keys = dict[str, Any]

GEMM_STYLES = {
    "h100": ["triton_tma", "triton_pointer", "cuda_tma", "cuda_async", "cublas"],
    "h200": ["triton_tma", "cuda_tma", "cublas"],
    "a100": ["generic_gemm_async", "cuda_async", "triton_pointer"],
    "b200": ["cublas", "generic_gemm_async"],
    "bi_v100": ["generic_gemm"],
}
ODD_GPU: dict[str, list[Any]] = {
    "pe.count": [2, 7, 16, 24, 32, 48, 64],
    "cube.count": [1, 2, 2],
    "cache.capacity": ["0 B", "256 KiB", "1 MiB", "2 MiB", "6 MiB", "6 MiB", "12 MiB", "50 MiB"],
    "cache.bandwidth": ["x0.1", "x0.3", "x1", "x1"],
    "memory.bandwidth": ["x0.01", "x0.03", "x0.1", "x0.1", "x0.3", "x0.3", "x1", "x3"],
}
ODD_ACCELERATORS: dict[str, dict[str, list[Any]]] = {
    "chiplet": {"cube.count": [1, 2, 4], "pe.count": [2, 4, 8], "memory.bandwidth": ["x0.1", "x1"]},
    "wormhole": {"pe.count": [6, 16, 64], "memory.bandwidth": ["x0.1", "x1", "x3"]},
}


class Draw(random.Random):
    def size(self, low: float, high: float) -> int:
        return max(round(math.exp(self.uniform(math.log(low), math.log(high)))), 1)

    def each(self, choices: dict[str, list[Any]]) -> Keys:
        return {key: self.choice(values) for key, values in choices.items()}


def gemm(draw: Draw, machine: str, steps: int) -> Keys:
    rows, columns = draw.choice([(64, 64), (64, 128), (128, 128), (128, 256), (256, 128)])
    depth, batch = draw.choice([32, 64]), draw.choice([1, 1, 1, 1, 3, 16])
    rounds = draw.choice([draw.size(2, 128)] * 4 + [steps // draw.size(8, 200)])
    tiles = max(steps // rounds // batch, 1)
    down, ragged = draw.size(math.sqrt(tiles) / 7, math.sqrt(tiles) * 7), draw.choice([0, 0, 24])
    schedule = draw.choice(["data_parallel"] * 3 + ["persistent"] * 2 + ["stream_k", "split_k"])
    style = draw.choice(GEMM_STYLES[machine])
    return {
        **{"op": "gemm", "kernel": style, "batch": batch, "k": rounds * depth},
        **{"m": down * rows - ragged, "n": max(tiles // down, 1) * columns - ragged},
        **{"tile_m": rows, "tile_n": columns, "tile_k": depth, "stages": draw.randint(2, 4)},
        **{"warps": 4 if rows * columns <= 128 * 128 else 8, "schedule": schedule},
        **{"cluster_m": draw.choice([1, 2]) if "tma" in style else 1, "cluster_n": 1},
        **({"split_k": 2} if schedule == "split_k" else {}),
        draw.choice(["group_m", "group_n"]): draw.choice([1, 1, 4, 8, 16]),
    }


def attention(draw: Draw, machine: str, steps: int) -> Keys:
    blocks, causal = draw.size(4, 128), draw.choice([False, True, True])
    groups = min(max(steps // blocks**2 // (4 if causal else 8), 1), 1000)
    styles = ["triton_attention"] + (["cudnn", "cuda_attention"] if machine[0] == "h" else [])
    return {
        **{"op": "attention", "batch": 1, "seq_q": 128 * blocks, "seq_kv": 128 * blocks},
        **{"q_heads": 4 * groups, "kv_heads": groups * draw.choice([1, 1, 4]), "causal": causal},
        **{"tile_m": 128, "stages": 2, "warps": 8},
        **draw.each({"kernel": styles, "head_dim": [64, 128], "tile_n": [64, 128]}),
    }


def decoding(draw: Draw, _: str, steps: int) -> Keys:
    batch = draw.size(1, 64)
    return {
        **{"op": "attention", "kernel": "triton_decode", "stages": 2, "warps": 4, "tile_n": 64},
        **{"batch": batch, "q_heads": 32, "kv_heads": 8, "seq_q": 1, "seq_kv": 3 * steps // batch},
        **draw.each({"head_dim": [64, 128], "partition": [512, 2048, 8192, 65536]}),
    }


def rowwise(draw: Draw, _: str, steps: int) -> Keys:
    width = draw.choice([512, 1000, 4096, 16384])
    return {
        **{"op": "rowwise", "m": steps * 512 // width, "n": width, "warps": 4},
        **draw.each({"function": ["copy", "add", "rms_norm", "gated_silu"]}),
        **draw.each({"tile_m": [1, 2, 4], "tile_n": [512, 1024, 4096]}),
    }


def convolution(draw: Draw, _: str, steps: int) -> Keys:
    return {
        **{"op": "conv2d", "batch": max(steps // 1500, 1), "padding": 1, "stages": 3},
        **{"tile_m": 128, "tile_n": 128, "tile_k": 64},
        **draw.each({"height": [28, 56], "width": [28, 56], "window": [1, 3]}),
        **draw.each({"channels": [64, 128], "filters": [128, 256]}),
    }


OPERATIONS: list[Callable[[Draw, str, int], Keys]] = [
    *[gemm] * 9,
    *[attention] * 4,
    *[decoding, rowwise] * 2,
    convolution,
]


@dataclass(frozen=True)
class Pair:
    seed: int
    workload: Keys | Path
    machine: str
    changes: Keys


def draw_pair(seed: int, files: Sequence[Path], most_steps: int) -> Pair:
    draw = Draw(seed)
    kind, steps = draw.random(), draw.size(most_steps / 30, most_steps)
    if kind < 0.07:
        name = draw.choice(list(ODD_ACCELERATORS))
        sides = {side: draw.size(512, 6000) for side in "mnk"}
        return Pair(seed, {"op": "gemm", **sides}, name, draw.each(ODD_ACCELERATORS[name]))
    changes = draw.each(ODD_GPU) if draw.random() < 0.75 else {}
    if kind < 0.19 and files:
        return Pair(seed, draw.choice(files), draw.choice(["h100", "h200"]), changes)
    name = draw.choice(["h100"] * 3 + list(GEMM_STYLES))
    state: Keys = draw.choice([{}] * 4 + [{"cache": "warm"}, {"duty": "sustained"}])
    return Pair(seed, draw.choice(OPERATIONS)(draw, name, steps) | state, name, changes)


@dataclass(frozen=True)
class Difference:
    pair: Pair
    # As parts of the exact run's.
    time: float
    memory_bytes: float
    skipped: float


def differences(seed: int, files: Sequence[Path], most_steps: int) -> Iterator[Difference]:
    """Of each pair from the seed on whose kernel fits its machine."""
    for pair in (draw_pair(each, files, most_steps) for each in itertools.count(seed)):
        changes = {f"topology.{key}": value for key, value in pair.changes.items()}
        try:
            quick = tilesim.run(pair.workload, pair.machine, changes, jobs=1)
        except tilesim.InputError:
            continue
        exact = tilesim.run(pair.workload, pair.machine, changes, jobs=1, exact=True)
        moved, truly = (run["dram_read_bytes"] + run["dram_write_bytes"] for run in (quick, exact))
        time = quick["time_us"] / exact["time_us"] - 1
        skipped = quick["skipped_us"] / quick["time_us"]
        yield Difference(pair, time, (moved - truly) / max(truly, 1), skipped)


def summary(name: str, found: list[Difference]) -> str:
    times, sizes = [abs(one.time) for one in found], [abs(one.memory_bytes) for one in found]
    figures = (mean(times), max(times), mean(sizes), max(sizes))
    return f"{name:10}{len(found):6}" + "".join(f"{figure:12.3%}" for figure in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--most-steps", type=int, default=1_000_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    found = []
    drawn = differences(arguments.seed, arguments.files, arguments.most_steps)
    for one in itertools.islice(drawn, arguments.pairs):
        found.append(one)
        if max(abs(one.time), abs(one.memory_bytes)) > 0.01:
            print(f"{one.time:+.2%} {one.memory_bytes:+.2%} {one.pair}", flush=True)
    print(f"{'':10}{'pairs':>6}{'time':>12}{'at worst':>12}{'bytes':>12}{'at worst':>12}")
    print(summary("all", found))
    if sampled := [one for one in found if one.skipped > 0]:
        print(summary("sampled", sampled))
        print(f"Those left out {mean(one.skipped for one in sampled):.0%} of their time.")


if __name__ == "__main__":
    main()
