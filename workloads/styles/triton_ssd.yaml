format: 1
extends: triton_chunked
description: Mamba-2's prefill in its five launches; the chunks' states at once, then a pass over them
lowering: ssd_scan
validated_dtypes: [bf16]

candidates:
  - {tile_m: 128, tile_n: 64, warps: 8}
  - {tile_m: 64, tile_n: 64, warps: 4}
  - {tile_m: 16, tile_n: 16, warps: 4}
  - {tile_m: [32, 64, 128, 256], tile_n: [32, 64, 128], warps: [4, 8, 16], tune_only: true}
  - {from_machine: true}
