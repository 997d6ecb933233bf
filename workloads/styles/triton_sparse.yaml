format: 1
extends: triton_decode
description: Sparse attention in Triton; a block for some heads of a query, and a merge if need be
lowering: sparse
validated_dtypes: [bf16]

attention:
  always_merge: false
  merge_rows: {value: 4, source: SASS; the loop is unrolled}

costs:
  step: {value: 620 cycles, source: fit; by hand}
  setup: {value: 2600 cycles, source: fit; by hand}
  merge_step: {value: 0 cycles, source: SASS; no reduction across threads}
  merge_end: {value: 0 cycles, source: SASS; no reduction across threads}
registers:
  per_copy: {value: 4.5, source: compiler reports}

candidates:
  - {tile_m: 16, tile_n: [64, 32], stages: 2, warps: 4, partition: [2048, 1024, 512, 256]}
  - {tile_m: 64, tile_n: 64, stages: 2, warps: 8, partition: [2048, 1024, 512, 256]}
