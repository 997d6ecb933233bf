format: 1
extends: generic_decode
description: Sparse attention; each query is decoded over the keys that it has chosen
lowering: sparse
