format: 1
description: tilesim's Hopper GEMM; a TMA producer warp, WGMMA consumers and a TMA store
lowering: gemm
validated_dtypes: [f16, bf16, fp8, i8, tf32]
variants:
  scaled: cuda_tma_scaled
  unpacking: cuda_tma_i4
bookkeeping: 128 B

loads:
  method: tma
  producer_warps: 1
matrix:
  swap_short_m: true
stores:
  method: tma
  staging: own
  staging_per_warp: 4 KiB
schedule:
  downwards: true
  group: 1
limits:
  tile_m_multiple: 32
  rows_per_warp: 16
  min_stages: 2
  warps: [4, 8]

costs:
  setup: {value: 2360 cycles, source: fit}
  epilogue: {value: 989 cycles, source: fit}
  fixup: {value: 296 cycles, source: fit}
  step: {value: 98 cycles, source: fit}
  convert: {value: 3.3, source: fit}
registers:
  base: {value: 34, source: compiler reports}
  producer_yields: false

candidates:
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: 4, warps: 8, group_m: 16, cluster_m: 2,
     schedule: [persistent, stream_k]}
  - {tile_m: 128, tile_n: [256, 192], tile_k: 64, stages: 4, warps: 8, group_m: 8,
     schedule: [persistent, stream_k]}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 6, warps: 8, group_m: 8,
     schedule: [persistent, stream_k]}
  - {tile_m: 64, tile_n: 128, tile_k: 64, stages: 6, warps: 4, group_m: 8,
     schedule: split_k, split_k: [2, 4, 8]}
  - {tile_m: 64, tile_n: [128, 64], tile_k: 64, stages: 6, warps: 4, group_m: 8}
  - {tile_m: 32, tile_n: 128, tile_k: 64, stages: 8, warps: 4, group_m: 8,
     schedule: [data_parallel, stream_k]}
  - {tile_m: 128, tile_n: [256, 192, 128, 64], tile_k: 64, stages: 4, warps: 8, group_m: 8,
     tune_only: true}
  - {tile_m: 256, tile_n: [128, 64], tile_k: 64, stages: 4, warps: 8, group_m: 8, tune_only: true}
  - {tile_m: 64, tile_n: 256, tile_k: 64, stages: 5, warps: 4, group_m: 8, tune_only: true}
  - {tile_m: 32, tile_n: [192, 256], tile_k: 64, stages: 5, warps: 4, group_m: 8, tune_only: true}
