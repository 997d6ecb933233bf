"""An indexer: each query scores the keys before it, and a radix search finds the best."""

import torch
import triton
import triton.language as tl

SELECT_COLUMNS = tl.constexpr(2048)
SELECT_WARPS = 8


@triton.jit(do_not_specialize=["queries", "partition"])
def score(q, k, w, logits, queries, keys, partition, HEADS: tl.constexpr, DIM: tl.constexpr,
          TOKENS: tl.constexpr, BLOCK: tl.constexpr, STAGES: tl.constexpr):
    token, batch = tl.program_id(1) * TOKENS, tl.program_id(2).to(tl.int64)
    begin = tl.program_id(0) * partition
    end = tl.minimum(begin + partition, tl.minimum(keys - queries + token + TOKENS, keys))
    if begin >= end:
        return
    rows, dims = token * HEADS + tl.arange(0, TOKENS * HEADS), tl.arange(0, DIM)
    live, rows = rows < queries * HEADS, batch * queries * HEADS + rows
    query = tl.load(q + rows[None, :] * DIM + dims[:, None], mask=live[None, :], other=0.0)
    weights = tl.load(w + rows, mask=live, other=0)
    tokens = token + tl.arange(0, TOKENS)[None, :]
    for first in tl.range(begin, end, BLOCK, num_stages=STAGES):
        at = first + tl.arange(0, BLOCK)[:, None]
        key = tl.load(k + (batch * keys + at) * DIM + dims[None, :], mask=at < keys, other=0.0)
        each = tl.maximum(tl.dot(key, query), 0) * weights[None, :]
        tl.store(logits + (batch * queries + tokens) * keys + at,
                 tl.sum(each.reshape(BLOCK, TOKENS, HEADS), 2),
                 mask=(at < keys) & (tokens < queries))


@triton.jit
def ordered(row, at, seen, keys):
    """Scores as unsigned integers of the same order, and which of them the query sees."""
    bits = tl.load(row + at, mask=at < keys).to(tl.int32, bitcast=True)
    return (bits ^ (bits >> 31 | -0x80000000)).to(tl.uint32, bitcast=True), at < seen


@triton.jit(do_not_specialize=["queries", "top_k"])
def select(logits, chosen, queries, keys, top_k):
    index = tl.program_id(0).to(tl.int64)
    row, seen = logits + index * keys, keys - queries + tl.program_id(0) % queries + 1
    columns, bins = tl.arange(0, SELECT_COLUMNS), tl.arange(0, 256)
    threshold, known, wanted = tl.cast(0, tl.uint32), tl.cast(0, tl.uint32), top_k
    for done in range(tl.where(seen > top_k, 4, 0)):
        shift = tl.cast(24 - 8 * done, tl.uint32)
        counts = tl.zeros((256,), tl.int32)
        for first in range(0, seen, SELECT_COLUMNS):
            value, live = ordered(row, first + columns, seen, keys)
            counts += tl.histogram((value >> shift & 255).to(tl.int32), 256,
                                   mask=live & (value & known == threshold))
        digit = tl.sum((tl.cumsum(counts, 0, reverse=True) >= wanted).to(tl.int32)) - 1
        wanted -= tl.sum(tl.where(bins > digit, counts, 0))
        threshold |= digit.to(tl.uint32) << shift
        known |= tl.cast(255, tl.uint32) << shift
    # Scores above the threshold fill the list from its start, and ties from its end.
    above, ties = 0, 0
    for first in range(0, seen, SELECT_COLUMNS):
        value, live = ordered(row, first + columns, seen, keys)
        is_above, is_tie = live & (value > threshold), live & (value == threshold)
        flags = is_above.to(tl.int32) + (is_tie.to(tl.int32) << 16)
        ranks, totals = tl.cumsum(flags, 0), tl.sum(flags)
        tie = ties + (ranks >> 16)
        place = tl.where(is_above, above + (ranks & 65535) - 1, top_k - tie)
        tl.store(chosen + index * top_k + place, first + columns,
                 mask=is_above | is_tie & (tie <= wanted))
        above, ties = above + (totals & 65535), ties + (totals >> 16)


def inputs(case: dict, random) -> tuple:
    batch, queries, heads, dim = (case[key] for key in ("batch", "seq_q", "q_heads", "head_dim"))
    q, k = random(batch, queries, heads, dim), random(batch, case["seq_kv"], dim)
    dtype = torch.float8_e4m3fn if case["dtype"] == "fp8" else q.dtype
    return q.to(dtype), k.to(dtype), random(batch, queries, heads).float()


def launch(case: dict, q, k, w) -> torch.Tensor:
    (batch, queries, heads, dim), keys = q.shape, k.shape[1]
    tokens = case["tile_m"] // heads
    logits = w.new_empty(batch, queries, keys)
    chosen = w.new_empty(batch, queries, case["top_k"], dtype=torch.int32)
    score[triton.cdiv(keys, case["partition"]), triton.cdiv(queries, tokens), batch](
        q, k, w, logits, queries, keys, case["partition"], heads, dim, tokens, case["tile_n"],
        case["stages"], num_warps=case["warps"])
    select[(batch * queries,)](logits, chosen, queries, keys, case["top_k"],
                               num_warps=SELECT_WARPS)
    return chosen


def error(case: dict, q, k, w) -> float:
    """Of the scores of the chosen keys, for the last sequence's first and last query."""
    chosen, errors = launch(case, q, k, w), []
    for token in (0, case["seq_q"] - 1):
        seen = case["seq_kv"] - case["seq_q"] + token + 1
        scores = (k[-1, :seen].float() @ q[-1, token].float().T).relu() @ w[-1, token]
        right = scores.topk(min(case["top_k"], seen)).values
        got = scores[chosen[-1, token, :len(right)].long().clamp(0, seen - 1)]
        errors.append(float((got.sort(descending=True).values - right).norm() / right.norm()))
    return max(errors)
