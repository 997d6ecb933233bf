format: 1
extends: generic_attention
description: cuDNN's fused attention on Hopper
validated_dtypes: [f16]
fallback: flash2

costs:
  step: {value: 336 cycles, source: fit}
  softmax: {value: 4.93, source: fit}

candidates:
  - {tile_m: 128, tile_n: [128, 64], stages: 2, warps: 8}
  - {tile_m: 192, tile_n: 128, stages: 2, warps: 12}
