format: 1
extends: cuda_tma
description: cuda_tma for 4-bit weights, which it unpacks into registers for a transposed product
validated_dtypes: [f16, bf16, i4]

matrix:
  slice_k: 64
limits:
  tile_m_multiple: 16
  rows_per_warp: 0

costs:
  setup: {value: 2440 cycles, source: fit}
  epilogue: {value: 2120 cycles, source: fit}
  fixup: {value: 0 cycles, source: fit}
  step: {value: 138 cycles, source: fit}
  slice: {value: 50 cycles, source: fit}
  unpack: {value: 3.1, source: 'fit; the code has 1.375 instructions, most of them at half rate'}
  group: {value: 20, source: compiled code; 5 instructions in each of 4 lanes}
registers:
  base: {value: 104, source: compiler reports}

# Beside 4-bit weights, tile_k is doubled where tile_n is at least twice tile_m.
candidates:
  - {tile_m: 128, tile_n: 128, tile_k: 128, stages: 4, warps: 8, group_m: 8,
     schedule: [persistent, stream_k]}
  - {tile_m: 64, tile_n: [256, 128], tile_k: 64, stages: 5, warps: 8, group_m: 8,
     schedule: [persistent, stream_k]}
  - {tile_m: [32, 16], tile_n: 128, tile_k: 128, stages: 5, warps: 8, group_m: 8,
     schedule: [data_parallel, stream_k]}
  - {tile_m: [32, 16], tile_n: 64, tile_k: 128, stages: 3, warps: 4, group_m: 8,
     schedule: [data_parallel, stream_k]}
  - {tile_m: 64, tile_n: 64, tile_k: 128, stages: 4, warps: 4, group_m: 8, tune_only: true}
  - {tile_m: 16, tile_n: 128, tile_k: 64, stages: 6, warps: 8, group_m: 8, tune_only: true}
