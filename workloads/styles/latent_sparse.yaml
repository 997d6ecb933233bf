format: 1
extends: generic_attention
description: Sparse attention with one wide KV head, whose rows a producer gathers
lowering: sparse
fallback: generic_sparse

costs:
  merge_end: {value: 1710 cycles, source: assumed from triton_decode}

# The last partition is longer than any list, which means one pass.
candidates:
  - {tile_m: [64, 16], tile_n: 64, stages: 2, warps: 8, partition: [1024, 512, 256, 128, 1073741824]}
