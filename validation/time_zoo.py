"""Times the kernels of a zoo on this machine's GPU, after checking their results.

    python3 validation/time_zoo.py validation/zoo -o h100.csv [KERNEL...]

A time is the profiler's duration of a case's Triton launches, summed, and the median of several
runs. Before each run the GPU idles, and a large read then leaves L2 clean and without the operands.
"""

import argparse
import csv
import importlib
import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from triton.runtime.jit import JITFunction

RUNS = 7
REST_SECONDS = 0.005
FLUSH_BYTES = 256 << 20
TOLERANCE = 0.01
PROFILER_TRIES = 3
COLUMNS = ("kernel", "shape", "tiling", "launches", "blocks", "registers", "smem_bytes", "time_us")


@dataclass(frozen=True)
class Launch:
    name: str
    blocks: int
    registers: int
    smem_bytes: int
    spills: int


@dataclass(frozen=True)
class Problem:
    """One shape of one kernel."""

    kernel: str
    shape: int

    def prepare(self) -> tuple[list[Callable[[], Any]], Callable[[], Any]]:
        """Makes the inputs. Returns a function for each tiling, and one for the reference."""
        module = importlib.import_module(self.kernel)
        shape = module.SHAPES[self.shape]
        torch.manual_seed(0)
        inputs = module.inputs(shape, "cuda")
        cases = [partial(module.launch, shape | tiling, *inputs) for tiling in module.TILINGS]
        return [*cases], partial(module.reference, shape, *inputs)


def right_tilings(problem: Problem) -> list[int]:
    """Compiles each tiling into Triton's cache, and returns those whose result is right."""
    cases, reference = problem.prepare()
    expected = reference().float()
    right = []
    for tiling, case in enumerate(cases):
        try:
            error = float((case().float() - expected).norm() / expected.norm())
        except Exception as failure:  # Triton's and PyTorch's errors share no base.
            print(f"{problem}, tiling {tiling}, failed: {failure}", file=sys.stderr)
            continue
        if error <= TOLERANCE:
            right.append(tiling)
        else:
            print(f"{problem}, tiling {tiling}, is {error:.2%} off", file=sys.stderr)
    return right


def check(problem: Problem) -> list[int]:
    try:
        right = right_tilings(problem)
        torch.cuda.empty_cache()
    except Exception as failure:
        print(f"{problem} failed: {failure}", file=sys.stderr)
        return []
    return right


def launches_of(case: Callable[[], Any]) -> list[Launch]:
    launches = []
    run = JITFunction.run

    def record(function: Any, *arguments: Any, grid: tuple[int, ...], **options: Any) -> Any:
        kernel = run(function, *arguments, grid=grid, **options)
        footprint = kernel.n_regs, kernel.metadata.shared, kernel.n_spills
        launches.append(Launch(kernel.name, math.prod(grid), *footprint))
        return kernel

    with mock.patch.object(JITFunction, "run", record):
        case()
    return launches


def durations_us(
    cases: list[Callable[[], Any]], cold: bool = True, names: Container[str] | None = None
) -> list[list[list[float]]]:
    """For each case, and each of RUNS runs, the durations of its kernels, or of those named."""
    flush, mark = torch.ones(FLUSH_BYTES // 4, device="cuda"), torch.zeros(1, device="cuda")
    # The profiler now and then drops a kernel.
    for _ in range(PROFILER_TRIES):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for case in cases:
                case()
                for _ in range(RUNS):
                    time.sleep(REST_SECONDS)
                    if cold:
                        flush.sum()
                    mark.erfinv_()
                    torch.cuda.synchronize()
                    case()
                    mark.erfinv_()
                    torch.cuda.synchronize()
        events = profile.profiler.kineto_results.events()
        kernels = [event for event in events if event.device_type().name == "CUDA"]
        stretches: list[list[float]] = [[]]
        for kernel in sorted(kernels, key=lambda kernel: kernel.start_ns()):
            if "erfinv" in kernel.name():
                stretches.append([])
            elif kernel.name() in names if names else not kernel.name().startswith("Mem"):
                stretches[-1].append(kernel.duration_ns() / 1000)
        runs = stretches[1::2]
        timings = [runs[first : first + RUNS] for first in range(0, len(runs), RUNS)]
        alike = all(len(run) == len(timing[0]) > 0 for timing in timings for run in timing)
        if len(runs) == RUNS * len(cases) and alike:
            return timings
    print("The profiler kept dropping kernels", file=sys.stderr)
    return []


def timed(problem: Problem, tilings: list[int]) -> Iterator[tuple[object, ...]]:
    """Yields a row of COLUMNS for each tiling. The footprint is that of its longest launch."""
    every_case, _ = problem.prepare()
    cases = [every_case[tiling] for tiling in tilings]
    launched = [launches_of(case) for case in cases]
    durations = durations_us(cases, names={launch.name for launch in sum(launched, [])})
    for tiling, launches, runs in zip(tilings, launched, durations, strict=False):
        longest = launches[runs[0].index(max(runs[0]))]
        footprint = longest.blocks, longest.registers, longest.smem_bytes
        time_us = f"{statistics.median(map(sum, runs)):.2f}"
        yield problem.kernel, problem.shape, tiling, len(launches), *footprint, time_us


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernels", nargs="*", help="by default, all of the folder's")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("-j", "--jobs", type=int, help="processes that compile and check")
    arguments = parser.parse_intermixed_args()
    sys.path.insert(0, str(arguments.folder))
    kernels = arguments.kernels or sorted(file.stem for file in arguments.folder.glob("*.py"))
    problems = [
        Problem(kernel, shape)
        for kernel in kernels
        for shape, _ in enumerate(getattr(importlib.import_module(kernel), "SHAPES", ()))
    ]
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        checked = list(pool.map(check, problems))
    print(f"Timing {sum(map(len, checked))} cases on {torch.cuda.get_device_name()}", flush=True)
    with arguments.output.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for problem, tilings in zip(problems, checked, strict=True):
            if tilings:
                writer.writerows(timed(problem, tilings))
                file.flush()


if __name__ == "__main__":
    main()
