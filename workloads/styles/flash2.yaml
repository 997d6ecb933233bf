format: 1
extends: generic_attention_async
description: FlashAttention-2 as in PyTorch; cp.async and mma.sync
validated_dtypes: [f16]

matrix:
  method: warp
attention:
  longest_first: false

costs:
  softmax: {value: 7.97, source: fit}

candidates:
  - {tile_m: 128, tile_n: 64, stages: 1, warps: [4, 8], pre_load_v: true}
  - {tile_m: 64, tile_n: 64, stages: 1, warps: 4, pre_load_v: true}
  - {tile_m: 32, tile_n: 16, stages: 1, warps: 2, pre_load_v: true}
