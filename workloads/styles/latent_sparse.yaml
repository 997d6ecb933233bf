format: 1
extends: latent_decode
description: Sparse attention with one wide KV head, whose rows a producer gathers
lowering: sparse
fallback: generic_sparse

attention:
  persistent: none
  scans_lengths: false

costs:
  epilogue: {value: 200 cycles, source: assumed from generic_attention}
