"""Linear attention, delta rules and Mamba-2, launch for launch as sim/ops/recurrence has them.

A head is a plane of tokens by channels. Decays are logarithms to base 2.
"""

import torch
import triton
import triton.language as tl

# A token's decay is exp2(-RATE * softplus(gate)).
RATE = tl.constexpr(1 / 16)
SUB_CHUNK = tl.constexpr(16)
NORM_ROWS = tl.constexpr(32)
PASS_ELEMENTS = tl.constexpr(1024)
SIZES = ["length", "chunks", "group"]


@triton.jit
def box(base, plane, height, row, column, WIDTH: tl.constexpr, ROWS: tl.constexpr,
        COLUMNS: tl.constexpr):
    """The addresses of a tile, and which of its rows lie in the plane."""
    rows = tl.arange(0, ROWS)[:, None]
    corner = base + (plane.to(tl.int64) * height + row) * WIDTH + column
    return corner + (rows * WIDTH + tl.arange(0, COLUMNS)[None, :]), rows < height - row


@triton.jit
def get(tile):
    return tl.load(tile[0], mask=tile[1], other=0)


@triton.jit
def put(tile, values):
    tl.store(tile[0], values, mask=tile[1])


@triton.jit
def softplus(x):
    return tl.log2(1 + tl.exp2(x.to(tl.float32) * 1.442695)) * 0.693147


@triton.jit
def unit(x):
    return x * tl.rsqrt(tl.sum(x * x, -1, keep_dims=True) + 1e-6)


@triton.jit
def token_decays(decays, head, chunk, chunks, length, DECAY: tl.constexpr, C: tl.constexpr):
    """From the chunk's start to each token, and to its end."""
    if DECAY == "head":
        rate = -RATE * softplus(tl.load(decays + head))
        live = tl.minimum(length - chunk * C, C)
        return rate * tl.minimum(tl.arange(0, C) + 1, live), rate * live
    else:
        first = decays + (head * chunks + chunk) * C
        return tl.load(first + tl.arange(0, C)), tl.load(first + C - 1)


@triton.jit(do_not_specialize=SIZES)
def normalise(q, k, unit_q, unit_k, length, DK: tl.constexpr):
    row, head = tl.program_id(0) * NORM_ROWS, tl.program_id(1)
    query = get(box(q, head, length, row, 0, DK, NORM_ROWS, DK))
    key = get(box(k, head, length, row, 0, DK, NORM_ROWS, DK))
    put(box(unit_q, head, length, row, 0, DK, NORM_ROWS, DK), unit(query.to(tl.float32)))
    put(box(unit_k, head, length, row, 0, DK, NORM_ROWS, DK), unit(key.to(tl.float32)))


@triton.jit(do_not_specialize=SIZES)
def sum_gates(gates, decays, steps, length, chunks, DECAY: tl.constexpr, MAMBA: tl.constexpr,
              DK: tl.constexpr, C: tl.constexpr):
    chunk, head = tl.program_id(0), tl.program_id(1)
    tokens = chunk * C + tl.arange(0, C)
    if DECAY == "channel":
        step = softplus(get(box(gates, head, length, chunk * C, 0, DK, C, DK)))
        step = tl.where(tokens[:, None] < length, step, 0)
        put(box(decays, head, chunks * C, chunk * C, 0, DK, C, DK), tl.cumsum(step, 0) * -RATE)
    else:
        step = softplus(tl.load(gates + head * length + tokens, mask=tokens < length))
        step = tl.where(tokens < length, step, 0)
        tl.store(decays + head * chunks * C + tokens, tl.cumsum(step, 0) * -RATE)
        if MAMBA:
            tl.store(steps + head * chunks * C + tokens, step)


@triton.jit(do_not_specialize=SIZES)
def shared_scores(q, k, scores, length, chunks, DK: tl.constexpr, C: tl.constexpr):
    chunk, head = tl.program_id(0), tl.program_id(1)
    query = get(box(q, head, length, chunk * C, 0, DK, C, DK))
    key = get(box(k, head, length, chunk * C, 0, DK, C, DK))
    put(box(scores, head, chunks * C, chunk * C, 0, C, C, C), tl.dot(query, key.T))


@triton.jit(do_not_specialize=SIZES)
def channel_scores(q, k, decays, scores, overlaps, faded, length, chunks, group,
                   DELTA: tl.constexpr, DK: tl.constexpr, C: tl.constexpr):
    """Decays count from the sub-chunk's first token, so that no factor overflows."""
    row, head = tl.program_id(0) * SUB_CHUNK, tl.program_id(1)
    start, padded = row // C * C, chunks * C
    keys = get(box(k, head // group, length, start, 0, DK, C, DK))
    all_decays = get(box(decays, head, padded, start, 0, DK, C, DK))
    own = get(box(decays, head, padded, row, 0, DK, SUB_CHUNK, DK))
    origin = get(box(decays, head, padded, row, 0, DK, 1, DK))
    query = get(box(q, head // group, length, row, 0, DK, SUB_CHUNK, DK))
    key = get(box(k, head // group, length, row, 0, DK, SUB_CHUNK, DK))
    whole = tl.load(decays + (head.to(tl.int64) * padded + start + C - 1) * DK
                    + tl.arange(0, DK)[None, :] + tl.zeros((SUB_CHUNK, 1), tl.int32))
    put(box(faded, head, length, row, 0, DK, SUB_CHUNK, DK), key * tl.exp2(whole - own))
    seen = start + tl.arange(0, C)[:, None] < row + SUB_CHUNK
    right = tl.where(seen, keys * tl.exp2(origin - all_decays), 0).to(tl.bfloat16).T
    fade = tl.exp2(own - origin)
    put(box(scores, head, padded, row, 0, C, SUB_CHUNK, C),
        tl.dot((query * fade).to(tl.bfloat16), right))
    if DELTA:
        put(box(overlaps, head, padded, row, 0, C, SUB_CHUNK, C),
            tl.dot((key * fade).to(tl.bfloat16), right))


@triton.jit(do_not_specialize=SIZES)
def solve(k, v, betas, decays, overlaps, w, u, length, chunks, group, DECAY: tl.constexpr,
          DK: tl.constexpr, DV: tl.constexpr, C: tl.constexpr, LEVELS: tl.constexpr):
    """Inverts I + A by diagonal blocks, which double in size at each level."""
    chunk, head = tl.program_id(0), tl.program_id(1)
    row, i, j = chunk * C, tl.arange(0, C)[:, None], tl.arange(0, C)[None, :]
    key = get(box(k, head // group, length, row, 0, DK, C, DK))
    beta = tl.load(betas + head * length + row + i, mask=row + i < length, other=0)
    beta = tl.sigmoid(beta.to(tl.float32))
    if DECAY == "channel":
        a = get(box(overlaps, head, chunks * C, row, 0, C, C, C))
    else:
        sums, _ = token_decays(decays, head, chunk, chunks, length, DECAY, C)
        a = tl.dot(key, key.T) * tl.exp2(sums[:, None] - sums[None, :])
    a = tl.where(i > j, a * beta, 0).to(key.dtype)
    inverse = tl.where(i == j, 1, tl.where(i ^ j == 1, -a, 0)).to(key.dtype)
    for level in range(1, LEVELS):
        corner = tl.where((i ^ j) >> level == 1, a, 0)
        product = tl.dot(corner, inverse).to(key.dtype)
        inverse = (inverse - tl.dot(inverse, product)).to(key.dtype)
    value = get(box(v, head, length, row, 0, DV, C, DV))
    put(box(u, head, length, row, 0, DV, C, DV), tl.dot(inverse, (value * beta).to(key.dtype)))
    if DECAY == "channel":
        fade = tl.exp2(get(box(decays, head, chunks * C, row, 0, DK, C, DK))) * beta
    else:
        fade = tl.exp2(sums[:, None]) * beta
    put(box(w, head, length, row, 0, DK, C, DK), tl.dot(inverse, (key * fade).to(key.dtype)))


@triton.jit(do_not_specialize=SIZES)
def carry_states(k, v, w, decays, corrected, states, state, length, chunks, group,
                 DECAY: tl.constexpr, DELTA: tl.constexpr, DK: tl.constexpr, DV: tl.constexpr,
                 C: tl.constexpr, BV: tl.constexpr, STAGES: tl.constexpr):
    column, head = tl.program_id(0) * BV, tl.program_id(1)
    s = tl.zeros((DK, BV), tl.float32)
    for chunk in tl.range(chunks, num_stages=STAGES):
        row = chunk * C
        key = get(box(k, head // group, length, row, 0, DK, C, DK))
        value = get(box(v, head, length, row, column, DV, C, BV))
        rounded = s.to(key.dtype)
        put(box(states, head, chunks * DK, chunk * DK, column, DV, DK, BV), rounded)
        if DELTA:
            value = value - tl.dot(get(box(w, head, length, row, 0, DK, C, DK)), rounded)
            put(box(corrected, head, length, row, column, DV, C, BV), value)
        if DECAY == "channel":
            whole = tl.load(decays + ((head * chunks + chunk).to(tl.int64) * C + C - 1) * DK
                            + tl.arange(0, DK))
            s *= tl.exp2(whole)[:, None]
        else:
            sums, whole = token_decays(decays, head, chunk, chunks, length, DECAY, C)
            value = value * tl.exp2(whole - sums)[:, None]
            s *= tl.exp2(whole)
        s = tl.dot(key.T, value.to(key.dtype), s)
    put(box(state, head, DK, 0, column, DV, DK, BV), s)


@triton.jit(do_not_specialize=SIZES)
def chunk_states(k, v, decays, steps, additions, length, chunks, group, DK: tl.constexpr,
                 DV: tl.constexpr, C: tl.constexpr, BV: tl.constexpr):
    column, chunk, head = tl.program_id(0) * BV, tl.program_id(1), tl.program_id(2)
    key = get(box(k, head // group, length, chunk * C, 0, DK, C, DK))
    value = get(box(v, head, length, chunk * C, column, DV, C, BV))
    sums, whole = token_decays(decays, head, chunk, chunks, length, "token", C)
    step = tl.load(steps + (head * chunks + chunk) * C + tl.arange(0, C))
    value = (value * (tl.exp2(whole - sums) * step)[:, None]).to(key.dtype)
    put(box(additions, head, chunks * DK, chunk * DK, column, DV, DK, BV), tl.dot(key.T, value))


@triton.jit(do_not_specialize=SIZES)
def pass_states(additions, decays, states, state, chunks, AREA: tl.constexpr, C: tl.constexpr):
    head = tl.program_id(1).to(tl.int64)
    elements = tl.program_id(0) * PASS_ELEMENTS + tl.arange(0, PASS_ELEMENTS)
    s = tl.zeros((PASS_ELEMENTS,), tl.float32)
    for chunk in range(head * chunks, (head + 1) * chunks):
        addition = tl.load(additions + chunk * AREA + elements)
        whole = tl.load(decays + chunk * C + C - 1)
        tl.store(states + chunk * AREA + elements, s)
        s = s * tl.exp2(whole) + addition
    tl.store(state + head * AREA + elements, s)


@triton.jit(do_not_specialize=SIZES)
def outputs(q, k, v, decays, steps, scores, states, out, length, chunks, group,
            DECAY: tl.constexpr, MAMBA: tl.constexpr, DK: tl.constexpr, DV: tl.constexpr,
            C: tl.constexpr, BV: tl.constexpr):
    column, chunk, head = tl.program_id(0) * BV, tl.program_id(1), tl.program_id(2)
    row, causal = chunk * C, tl.arange(0, C)[:, None] >= tl.arange(0, C)[None, :]
    query = get(box(q, head // group, length, row, 0, DK, C, DK))
    s = get(box(states, head, chunks * DK, chunk * DK, column, DV, DK, BV))
    value = get(box(v, head, length, row, column, DV, C, BV))
    if DECAY == "channel":
        sums = get(box(decays, head, chunks * C, row, 0, DK, C, DK))
        a = get(box(scores, head, chunks * C, row, 0, C, C, C))
        o = tl.dot((query * tl.exp2(sums)).to(query.dtype), s)
    else:
        sums, _ = token_decays(decays, head, chunk, chunks, length, DECAY, C)
        if MAMBA:
            step = tl.load(steps + (head * chunks + chunk) * C + tl.arange(0, C))
            a = get(box(scores, head // group, chunks * C, row, 0, C, C, C)) * step[None, :]
        else:
            a = tl.dot(query, get(box(k, head // group, length, row, 0, DK, C, DK)).T)
        a *= tl.exp2(sums[:, None] - sums[None, :])
        o = tl.dot(query, s) * tl.exp2(sums)[:, None]
    o = tl.dot(tl.where(causal, a, 0).to(query.dtype), value, o)
    put(box(out, head, length, row, column, DV, C, BV), o + value if MAMBA else o * DK ** -0.5)


@triton.jit(do_not_specialize=SIZES)
def update_state(q, k, v, gates, betas, state, out, length, group, DECAY: tl.constexpr,
                 DELTA: tl.constexpr, MAMBA: tl.constexpr, DK: tl.constexpr, DV: tl.constexpr,
                 BV: tl.constexpr):
    head, dims = tl.program_id(1), tl.arange(0, DK)
    columns = tl.program_id(0) * BV + tl.arange(0, BV)
    place = state + (head * DK + dims[:, None]) * DV + columns[None, :]
    s = tl.load(place)
    for token in range(length):
        own, shared = head * length + token, head // group * length + token
        query = tl.load(q + shared * DK + dims).to(tl.float32)
        key = tl.load(k + shared * DK + dims).to(tl.float32)
        value = tl.load(v + own * DV + columns).to(tl.float32)
        if DECAY == "channel":
            step = softplus(tl.load(gates + own * DK + dims))[:, None]
        else:
            step = softplus(tl.load(gates + (head if DECAY == "head" else own)))
        s *= tl.exp2(-RATE * step)
        added = value * step if MAMBA else value
        if DELTA:
            beta = tl.sigmoid(tl.load(betas + own).to(tl.float32))
            query, key = unit(query), unit(key)
            added = (value - tl.sum(s * key[:, None], 0)) * beta
        s += key[:, None] * added[None, :]
        o = tl.sum(s * query[:, None], 0)
        tl.store(out + own * DV + columns, o + value if MAMBA else o * DK ** -0.5)
    tl.store(place, s)


def sizes(case: dict) -> tuple:
    """Heads of Q and of V, their widths, the decay, and whether it is a delta rule or Mamba."""
    batch = case["batch"]
    if case["op"] == "mamba2":
        return (batch * case["groups"], batch * case["q_heads"], case["state_dim"],
                case["head_dim"], "token", False, True)
    return (batch * case["q_heads"], batch * case["v_heads"], case["head_dim"],
            case["v_head_dim"], case["decay"], case["delta"], False)


def inputs(case: dict, random) -> tuple:
    q_heads, heads, dk, dv, decay, _, _ = sizes(case)
    length = case["seq_q"]
    gates = {"head": (1, 1), "token": (length, 1), "channel": (length, dk)}[decay]
    return (random(q_heads, length, dk), random(q_heads, length, dk), random(heads, length, dv),
            random(heads, *gates), random(heads, length, 1), random(heads, dk, dv).float())


def launch(case: dict, q, k, v, gates, betas, state) -> torch.Tensor:
    q_heads, heads, dk, dv, decay, delta, mamba = sizes(case)
    length, group, bv, warps = case["seq_q"], heads // q_heads, case["tile_n"], case["warps"]
    out = torch.empty_like(v)
    if case["kernel"] == "triton_state_update":
        update_state[dv // bv, heads](q, k, v, gates, betas, state, out, length, group, decay,
                                      delta, mamba, dk, dv, bv, num_warps=warps)
        return out

    def floats(*shape: int) -> torch.Tensor:
        return q.new_empty(shape, dtype=torch.float32)

    c = case["tile_m"]
    chunks = triton.cdiv(length, c)
    counts, padded = (length, chunks, group), chunks * c
    decays, steps, scores, overlaps, w, corrected = gates, None, None, None, None, v
    if delta:
        raw, q, k = (q, k), torch.empty_like(q), torch.empty_like(k)
        normalise[triton.cdiv(length, NORM_ROWS.value), q_heads](*raw, q, k, length, dk)
    if decay != "head":
        decays, steps = floats(heads, padded, gates.shape[2]), floats(heads, padded)
        sum_gates[chunks, heads](gates, decays, steps, length, chunks, decay, mamba, dk, c,
                                 num_warps=4 if decay == "channel" else 1)
    if mamba:
        scores = floats(q_heads, padded, c)
        shared_scores[chunks, q_heads](q, k, scores, length, chunks, dk, c, num_warps=warps)
    if decay == "channel":
        scores, overlaps = q.new_empty(heads, padded, c), q.new_empty(heads, padded, c)
        faded = q.new_empty(heads, length, dk)
        channel_scores[padded // SUB_CHUNK.value, heads](q, k, decays, scores, overlaps, faded,
                                                         *counts, delta, dk, c)
    if delta:
        raw, w, v = v, q.new_empty(heads, length, dk), torch.empty_like(v)
        corrected = torch.empty_like(v)
        solve[chunks, heads](k, raw, betas, decays, overlaps, w, v, *counts, decay, dk, dv, c,
                             c.bit_length() - 1, num_warps=max(c // 16, 1))
    states = q.new_empty(heads, chunks, dk, dv)
    if mamba:
        additions = floats(*states.shape)
        chunk_states[dv // bv, chunks, heads](k, v, decays, steps, additions, *counts, dk, dv, c,
                                              bv, num_warps=warps)
        pass_states[dk * dv // PASS_ELEMENTS.value, heads](additions, decays, states, state,
                                                           chunks, dk * dv, c)
    else:
        keys, sharing = (faded, 1) if decay == "channel" else (k, group)
        carry_states[dv // bv, heads](keys, v, w, decays, corrected, states, state, length, chunks,
                                      sharing, decay, delta, dk, dv, c, bv, case["stages"],
                                      num_warps=warps)
    # Outputs have no need of a narrow tile to fill the GPU.
    wide = min(dv, max(bv, 64))
    outputs[dv // wide, chunks, heads](q, k, corrected, decays, steps, scores, states, out,
                                       *counts, decay, mamba, dk, dv, c, wide, num_warps=warps)
    return out


def error(case: dict, q, k, v, gates, betas, state) -> float:
    """Against the recurrence itself, token by token, over the first few chunks."""
    q_heads, heads, dk, _, _, delta, mamba = sizes(case)
    s = state.clone() * (case["kernel"] == "triton_state_update")
    got = launch(case, q, k, v, gates, betas, state)[:, :272].float()
    tokens = got.shape[1]
    q, k = (x[:, :tokens].float().repeat_interleave(heads // q_heads, 0) for x in (q, k))
    if delta:
        q, k = (torch.nn.functional.normalize(x, dim=2) for x in (q, k))
    steps = torch.nn.functional.softplus(gates[:, :tokens].float()).expand(-1, tokens, -1)
    fades, v = torch.exp2(-RATE.value * steps), v[:, :tokens].float()
    strengths = steps if mamba else betas[:, :tokens].float().sigmoid() ** delta
    right = []
    for t in range(tokens):
        s *= fades[:, t, :, None]
        added = v[:, t, None] - k[:, t, None] @ s if delta else v[:, t, None]
        s += k[:, t, :, None] * added * strengths[:, t, None]
        right.append(q[:, t, None] @ s)
    right = torch.cat(right, 1) + v if mamba else torch.cat(right, 1) * dk ** -0.5
    return float((got - right).norm() / right.norm())
