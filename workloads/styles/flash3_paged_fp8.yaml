format: 1
extends: flash3_paged
description: FlashAttention-3 on a paged cache in fp8; each step's product is added to the sums
validated_dtypes: [fp8]

attention:
  promotes_fp8: true
  causal_tile_n: [128, 128, 192, 96, 128]
  window_tile_n: [160, 128, 192, 96, 64]
  short_tile_n: [128, 128, 96]

costs:
  first_fetch: {value: 75.4 cycles, source: fit}
  epilogue: {value: 3040 cycles, source: fit}
  softmax: {value: 6.35, source: fit}

candidates:
  - {tile_m: 192, tile_n: 128, stages: 2, warps: 12}
  - {tile_m: 128, tile_n: 128, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 192, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 96, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 128, stages: 2, warps: 8}
