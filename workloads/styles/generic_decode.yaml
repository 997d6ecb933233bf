format: 1
extends: generic_attention_async
description: Paged decoding, in one pass or by partitions and a merge
lowering: decode

costs:
  merge_step: {value: 814 cycles, source: assumed from triton_decode}
  merge_end: {value: 1710 cycles, source: assumed from triton_decode}

# The last partition is longer than any sequence, which means one pass.
candidates:
  - {tile_m: 16, tile_n: [64, 32], stages: 2, warps: 4,
     partition: [2048, 4096, 8192, 1024, 512, 256, 1073741824]}
  - {tile_m: 16, tile_n: [32, 16], stages: 1, warps: 4,
     partition: [2048, 4096, 8192, 1024, 512, 256, 1073741824]}
  - {from_machine: true}
