"""A short causal convolution of each channel, with a bias and SiLU, that keeps its last inputs."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["length"])
def convolve(x, weights, state, out, length, channels, WINDOW: tl.constexpr, RESUMES: tl.constexpr,
             ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    rows, inside = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None], columns < channels
    first = tl.program_id(2) * length * channels + columns
    kept = state + tl.program_id(2) * (WINDOW - 1) * channels + columns
    # In the tile's own shape, so that no operand has to change its layout.
    filters = weights + columns + tl.zeros((ROWS, 1), tl.int32)
    total = tl.load(filters + WINDOW * channels, mask=inside).to(tl.float32)
    for tap in tl.static_range(WINDOW):
        source = rows + tap - (WINDOW - 1)
        place = x + first + source * channels
        if RESUMES:
            place = tl.where(source < 0, kept + (rows + tap) * channels, place)
        term = tl.load(place, mask=inside & (source < length) & ((source >= 0) | RESUMES), other=0)
        total += term.to(tl.float32) * tl.load(filters + tap * channels, mask=inside)
    tl.store(out + first + rows * channels, total * tl.sigmoid(total),
             mask=inside & (rows < length))
    if tl.program_id(1) == 0:
        slots = tl.arange(0, WINDOW)[:, None]
        tail, used = length + slots - (WINDOW - 1), inside & (slots < WINDOW - 1)
        last = tl.load(tl.where(tail < 0, kept + (length + slots) * channels,
                                x + first + tail * channels),
                       mask=used & ((tail >= 0) | RESUMES), other=0)
        tl.debug_barrier()
        tl.store(kept + slots * channels, last, mask=used)


def inputs(case: dict, random) -> tuple:
    batch, channels, window = case["batch"], case["channels"], case["window"]
    return (random(batch, case["seq_q"], channels), random(window + 1, channels),
            random(batch, window - 1, channels))


def launch(case: dict, x, weights, state) -> torch.Tensor:
    (batch, length, channels), rows, columns = x.shape, case["tile_m"], case["tile_n"]
    out = torch.empty_like(x)
    convolve[triton.cdiv(channels, columns), triton.cdiv(length, rows), batch](
        x, weights, state, out, length, channels, case["window"], length == 1, rows, columns,
        num_warps=case["warps"])
    return out


def error(case: dict, x, weights, state) -> float:
    length, window = case["seq_q"], case["window"]
    whole = torch.cat([state * (length == 1), x], 1).float()
    total = sum(whole[:, tap:tap + length] * weights[tap] for tap in range(window))
    right = torch.nn.functional.silu(total + weights[window])
    got = launch(case, x, weights, state)
    return float((got - right).norm() / right.norm() + (state - whole[:, length:]).norm())
