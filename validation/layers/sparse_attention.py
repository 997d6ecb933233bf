"""Attention of each query over a list of keys, in partitions that a second launch merges."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["queries", "keys", "parts", "group", "kv_heads"])
def attend(q, k, v, chosen, out, weights, queries, keys, listed, partition, parts, group, kv_heads,
           DK: tl.constexpr, DV: tl.constexpr, LATENT: tl.constexpr, BLOCK_H: tl.constexpr,
           BLOCK_N: tl.constexpr, STAGES: tl.constexpr):
    tiles = tl.cdiv(group, BLOCK_H)
    part, tile = tl.program_id(0) % parts, tl.program_id(0) // parts % tiles
    plane = tl.program_id(0) // (parts * tiles)
    token, members = plane // kv_heads, tile * BLOCK_H + tl.arange(0, BLOCK_H)[:, None]
    cache = (token // queries * kv_heads + plane % kv_heads).to(tl.int64) * keys
    end = tl.minimum(tl.minimum(keys - queries + token % queries + 1, listed),
                     (part + 1) * partition)
    rows, real = plane.to(tl.int64) * group + members, members < group
    dims = tl.arange(0, DV)[None, :]
    query = tl.load(q + rows * DK + dims, mask=real, other=0)
    if DK > DV:
        rest = tl.arange(DV, DK)[None, :]
        query_rest = tl.load(q + rows * DK + rest, mask=real, other=0)
    peak, total = tl.full((BLOCK_H,), -1e30, tl.float32), tl.zeros((BLOCK_H,), tl.float32)
    acc = tl.zeros((BLOCK_H, DV), tl.float32)
    # The list takes as many stages as the keys that it points to.
    for first in tl.range(part * partition, end, BLOCK_N, num_stages=2 * STAGES - 1):
        places = first + tl.arange(0, BLOCK_N)
        at = cache + tl.load(chosen + plane * listed + places)[:, None]
        key = tl.load(k + at * DK + dims)
        scores = tl.dot(query, key.T)
        if DK > DV:
            scores = tl.dot(query_rest, tl.load(k + at * DK + rest).T, scores)
        value = key if LATENT else tl.load(v + at * DV + dims)
        scores = tl.where(places[None, :] < end, scores * (1.442695 * DK ** -0.5), float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, shrink = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total, peak = total * shrink + tl.sum(shares, 1), new_peak
        acc = tl.dot(shares.to(key.dtype), value, acc * shrink[:, None])
    slots = rows * parts + part
    tl.store(out + slots * DV + dims, acc * (1 / tl.maximum(total, 1e-30))[:, None], mask=real)
    if weights is not None:
        tl.store(weights + slots, (peak + tl.log2(tl.maximum(total, 1e-30)))[:, None], mask=real)


@triton.jit(do_not_specialize=["parts"])
def merge(partials, weights, out, parts, DV: tl.constexpr):
    dims, peak, total = tl.arange(0, DV), -1e30, 0.0
    acc = tl.zeros((DV,), tl.float32)
    for slot in range(tl.program_id(0) * parts, (tl.program_id(0) + 1) * parts):
        weight, partial = tl.load(weights + slot), tl.load(partials + slot * DV + dims)
        new_peak = tl.maximum(peak, weight)
        shrink, share = tl.exp2(peak - new_peak), tl.exp2(weight - new_peak)
        acc, total, peak = acc * shrink + share * partial, total * shrink + share, new_peak
    tl.store(out + tl.program_id(0) * DV + dims, acc / total)


def inputs(case: dict, random) -> tuple:
    """Each query's blocks of keys are drawn evenly from those that it sees, each on its own."""
    batch, queries, keys, heads = (case[key] for key in ("batch", "seq_q", "seq_kv", "kv_heads"))
    q = random(batch, queries, heads, case["q_heads"] // heads, case["head_dim"])
    k = random(batch, heads, keys, case["head_dim"])
    v = k if case["latent"] else random(batch, heads, keys, case["v_head_dim"])
    block, top_k, device = case["block_size"], case["top_k"], q.device
    seen = torch.arange(keys - queries + 1, keys + 1, device=device)[:, None, None]
    edges = torch.arange(top_k + 1, device=device) * (seen // block).clamp(min=top_k) // top_k
    draws = torch.randint(keys, (batch, queries, heads, top_k), device=device)
    blocks = edges[..., :-1] + draws % edges.diff()
    chosen = (blocks[..., None] * block + torch.arange(block, device=device)).flatten(3)
    return q, k, v, chosen.clamp(max=keys - 1).int()


def launch(case: dict, q, k, v, chosen) -> torch.Tensor:
    (batch, queries, heads, group, dk), dv, listed = q.shape, case["v_head_dim"], chosen.shape[3]
    parts, rows = triton.cdiv(listed, case["partition"]), batch * queries * heads * group
    partials = out = q.new_empty(*q.shape[:4], dv)
    weights = None
    if parts > 1:
        partials = q.new_empty(rows, parts, dv, dtype=torch.float32)
        weights = partials.new_empty(rows, parts)
    attend[(batch * queries * heads * triton.cdiv(group, case["tile_m"]) * parts,)](
        q, k, v, chosen, partials, weights, queries, k.shape[2], listed, case["partition"], parts,
        group, heads, dk, dv, case["latent"], case["tile_m"], case["tile_n"], case["stages"],
        num_warps=case["warps"])
    if parts > 1:
        merge[(rows,)](partials, weights, out, parts, dv)
    return out


def error(case: dict, q, k, v, chosen) -> float:
    """For the last head of the last sequence's first and last query."""
    out, errors = launch(case, q, k, v, chosen), []
    for token in (0, case["seq_q"] - 1):
        at = chosen[-1, token, -1, :case["seq_kv"] - case["seq_q"] + token + 1].long()
        scores = q[-1, token, -1].float() @ k[-1, -1, at].float().T * case["head_dim"] ** -0.5
        right = scores.softmax(1) @ v[-1, -1, at, :case["v_head_dim"]].float()
        errors.append(float((out[-1, token, -1] - right).norm() / right.norm()))
    return max(errors)
