format: 1
extends: latent_decode
description: Sparse attention with one wide KV head, whose rows a producer gathers
lowering: sparse
fallback: generic_sparse
