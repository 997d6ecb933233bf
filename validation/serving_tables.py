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

# The card idles between the collector's first event and its first replay of a graph. The smallest
# product of its `mla_bmm` tables takes 3.75 us in each of 10 replays, where tilesim has 2.4.
FIRST_REPLAY_US = 13.5


class LeftOut(Exception):
    """A row that times something that no case describes. The message says what."""


def microseconds(row: Row) -> float:
    return float(row["latency"]) * 1000


def replayed_us(row: Row, runs: int) -> float:
    """The time of the kernels of a CUDA graph, of which the collector timed `runs` replays."""
    return microseconds(row) - FIRST_REPLAY_US / runs


def attention_call(row: Row, runs: int) -> Case:
    """An engine's attention layer, which also writes the new tokens into the cache."""
    return {
        "op": "attention",
        "batch": row["batch_size"],
        "q_heads": row["num_heads"],
        "seq_q": row["isl"],
        "seq_kv": row["isl"] + row["step"],
        "causal": 1,
        "append": 1,
        # With an fp8 cache, these kernels take Q in fp8 too.
        "dtype": {"bfloat16": "bf16", "fp8": "fp8"}[row["kv_cache_dtype"]],
        "out_dtype": "bf16",
        "cache": "warm",
        "time_us": replayed_us(row, runs),
    }


def attention(row: Row) -> Case:
    is_sglang = row["framework"] == "SGLang"
    if not (row["kernel_source"].endswith("fa3") or row["kernel_source"] == "vllm_flash_attn"):
        raise LeftOut("another kernel than FlashAttention-3")
    if is_sglang and row["kv_cache_dtype"] == "fp8" and row["op_name"] == "generation_attention":
        raise LeftOut("launches that cast Q, K and V to fp8")
    return attention_call(row, runs=20 if is_sglang else 6) | {
        "kernel": "flash3_paged",
        "kv_heads": row["num_key_value_heads"],
        "head_dim": row["head_dim"],
        # SGLang's only model with such keys has narrower values.
        "v_head_dim": 128 if is_sglang and row["head_dim"] == 192 else None,
        "window": row.get("window_size") or None,
        "page_size": 1 if is_sglang else 64,
    }


def latent_decoding(row: Row) -> Case:
    is_sglang = row["framework"] == "SGLang"
    if is_sglang and row["kv_cache_dtype"] == "fp8":
        raise LeftOut("a launch that widens the whole cache to bf16")
    return attention_call(row, runs=20 if is_sglang else 6) | {
        "kernel": "latent_decode",
        "kv_heads": 1,
        "head_dim": 576,
        "v_head_dim": 512,
        "latent": 1,
        "page_size": 64,
    }


EXPERT_TYPES: dict[str, Case] = {
    "bfloat16": {"dtype": "bf16"},
    "fp8": {"dtype": "fp8", "epilogue": "dequantize"},
    "fp8_block": {"dtype": "fp8", "a_scale_k": 128, "b_scale_k": 128, "b_scale_n": 128},
    "int4_wo": {"dtype": "bf16", "b_dtype": "i4", "b_scale_k": 32},
    "w4a16_mxfp4": {"dtype": "bf16", "b_dtype": "mxfp4"},
}
# The tables do not say which models have no gate. These are the widths of Nemotron's experts.
UNGATED_WIDTHS = {1856, 2688, 5120}


def experts_kernel(row: Row) -> str:
    source, dtype = row["kernel_source"], row["moe_dtype"]
    if "flashinfer" in source and dtype != "fp8_block":
        raise LeftOut("FlashInfer's CUTLASS kernel, whose tuner the collector does not run")
    if "marlin" in source:
        return "marlin_experts"
    if "b_dtype" in EXPERT_TYPES[dtype]:
        raise LeftOut("4-bit weights in another kernel than Marlin")
    return "triton_experts" if "triton" in source or "fused" in source else "cutlass_experts"


def marlin_tile(row: Row) -> int:
    """vLLM chooses it as if the device's experts had every token's choices."""
    load = row["num_tokens"] * row["topk"] * row["moe_ep_size"] / row["num_experts"]
    return next((rows for rows in (16, 32) if load < 0.9 * rows), 64)


def experts(row: Row) -> Case:
    """One device's part of a layer, from the router's scores on. It gets all the tokens."""
    if row["moe_dtype"] not in EXPERT_TYPES:
        raise LeftOut(f"experts in {row['moe_dtype']}")
    law = row["distribution"].removeprefix("power_law_")
    # With so few tokens the collector's loads round to nothing, and it deals them out in turn.
    is_even = law == "balanced" or row["num_tokens"] * row["topk"] * 8 <= row["num_experts"]
    return EXPERT_TYPES[row["moe_dtype"]] | {
        "op": "experts",
        "kernel": experts_kernel(row),
        "m": row["num_tokens"],
        "n": row["inter_size"] // row["moe_tp_size"],
        "k": row["hidden_size"],
        "experts": row["num_experts"],
        "top_k": row["topk"],
        "ep": row["moe_ep_size"],
        "routing": "even" if is_even else "skewed",
        "skew": None if is_even else law,
        "function": "relu" if row["inter_size"] in UNGATED_WIDTHS else "gated_silu",
        "out_dtype": "bf16",
        "tile_m": marlin_tile(row) if "marlin" in row["kernel_source"] else None,
        "time_us": microseconds(row),
    }


def all_reduce(row: Row) -> Case:
    if row["kernel_source"].endswith("eager"):
        raise LeftOut("the host's time to call it, outside a CUDA graph")
    # Up to 0.5.10, SGLang's times are those of vLLM's kernel.
    is_vllms = row["framework"] == "vLLM" or row["version"] in ("0.5.9", "0.5.10")
    return {
        "op": "all_reduce",
        "kernel": "serving_all_reduce" if is_vllms else "trtllm_all_reduce",
        "devices": row["num_gpus"],
        "bytes": row["message_size"] * 2,
        "dtype": "bf16",
        "time_us": microseconds(row),
    }


# By a table's `op_name`. Each gives a case with its `time_us`, or raises LeftOut.
CASES: dict[str, Callable[[Row], Case]] = {
    "context_attention": attention,
    "generation_attention": attention,
    "moe": experts,
    "all_reduce": all_reduce,
    "mla_generation": latent_decoding,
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
