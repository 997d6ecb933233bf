format: 1
extends: cuda_tma
description: cuda_tma for block-scaled FP8; each step's product is scaled and added to the sums
validated_dtypes: [fp8]

limits:
  tile_m_multiple: 64

costs:
  epilogue: {value: 1550 cycles, source: fit}
  fixup: {value: 0 cycles, source: fit}
  step: {value: 0 cycles, source: the instructions below are all of it}
  around_product: {value: 53, source: compiled code}
registers:
  base: {value: 19, source: compiler reports}

candidates:
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 5, warps: 8, group_m: 16, cluster_m: 2,
     schedule: persistent}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 5, warps: 8, group_m: 8,
     schedule: [persistent, stream_k]}
  - {tile_m: 128, tile_n: 64, tile_k: 64, stages: 7, warps: 8, group_m: 8}
  - {tile_m: 64, tile_n: 128, tile_k: 64, stages: 8, warps: 4, group_m: 8,
     schedule: split_k, split_k: [2, 4, 8]}
  - {tile_m: 64, tile_n: [128, 64], tile_k: 64, stages: [8, 3], warps: 4, group_m: 8}
  - {tile_m: 256, tile_n: 64, tile_k: 64, stages: 4, warps: 8, group_m: 8, tune_only: true}
  - {tile_m: 128, tile_n: 64, tile_k: 64, stages: 3, warps: 4, group_m: 8, tune_only: true}
