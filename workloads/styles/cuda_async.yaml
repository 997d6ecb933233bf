format: 1
description: tilesim's GEMM for sm_80 and later; cp.async and mma.sync
lowering: gemm
validated_dtypes: [f16, bf16]

loads:
  method: async
  point: before_product
matrix:
  method: warp
stores:
  method: plain
  staging: pipeline
schedule:
  allowed: [data_parallel, persistent, split_k]
  group: 1
limits:
  tile_m_multiple: 16
  min_stages: 2
  warps: [4, 8]

costs:
  setup: {value: 100 cycles, source: fit; by hand}
  step: {value: 250 cycles, source: fit}
  epilogue: {value: 697 cycles, source: fit}
  convert: {value: 12.8, source: fit}
  loop_instructions: {value: 189, source: fit}
registers:
  base: {value: 63, source: compiler reports}
  per_copy: {value: 2.5, source: compiler reports}
  launch_bound: {value: 128, source: kernels/gemm/async_gemm.cu}
scratchpad:
  results: whole

candidates:
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: 3, warps: 8, group_m: 8}
  - {tile_m: 128, tile_n: [128, 64], tile_k: 32, stages: 4, warps: 4, group_m: 8}
  - {tile_m: [64, 16], tile_n: 128, tile_k: 64, stages: 4, warps: 4, group_m: 8}
  - {tile_m: 64, tile_n: 64, tile_k: 64, stages: [4, 2], warps: 4, group_m: 8}
