format: 1
description: Marlin's experts for 4-bit weights, which warps unpack among their own MMAs
extends: generic_gemm_async
lowering: experts
validated_dtypes: [bf16, i4, mxfp4]

experts:
  all_slots: true
  sort: [one_block, parallel]
  setup: {value: 5000 cycles, source: fit; by hand}
loads:
  point: within_product
matrix:
  method: warp
schedule:
  allowed: [persistent, data_parallel]

costs:
  step: {value: 400 cycles, source: fit; by hand}

candidates:
  - {tile_m: [64, 32], tile_n: 256, tile_k: 32, stages: 4, warps: 8}
  - {tile_m: 16, tile_n: 128, tile_k: 64, stages: 4, warps: 8}
  - {tile_m: 16, tile_n: 64, tile_k: 32, stages: 2, warps: 4}
