format: 1
extends: composite_decode
description: Sparse attention for PEs with DMA engines and no register file
lowering: sparse
fallback: generic_sparse
