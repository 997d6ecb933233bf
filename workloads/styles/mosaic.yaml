format: 1
description: The JAX Mosaic GPU example matmul; one warpgroup issues TMA and WGMMA
lowering: gemm
validated_dtypes: [f16]

loads:
  method: tma
  fill_every_stage: true
matrix:
  serialised_in_clusters: true
stores:
  method: tma
  staging: pipeline
schedule:
  allowed: [data_parallel]
  group_axis: n
  group: 1
limits:
  whole_tiles: true
  tile_m_multiple: 64
  swizzles: [32, 64, 128]
  min_stages: 2
  warps: [4]
  transpose_b_unless_16_bit: true

costs:
  step: {value: 148 cycles, source: fit}
  epilogue: {value: 170 cycles, source: fit}
  setup: {value: 435 cycles, source: fit}
scratchpad:
  padding: {value: 1 B, source: compiler reports}

candidates:
  - {tile_m: 128, tile_n: [128, 64], tile_k: 64, warps: 4,
     stages: [2, 4, 5, 6], cluster_m: [1, 2], cluster_n: [1, 2], group_n: [16, 4, 1]}
  - {tile_m: 64, tile_n: 128, tile_k: 64, warps: 4,
     stages: [2, 4, 5, 6], cluster_m: [1, 2], cluster_n: [1, 2], group_n: [16, 4, 1]}
