format: 1
extends: triton_chunked
description: A short causal convolution of each channel, which also renews its state
lowering: conv1d
validated_dtypes: [bf16]

candidates:
  - {tile_m: 8, tile_n: [256, 1024], warps: 4}
  - {tile_m: 16, tile_n: 128, warps: 4}
  - {tile_m: [4, 8, 16, 32], tile_n: [128, 256, 512, 1024], warps: [2, 4, 8], tune_only: true}
  - {from_machine: true}
