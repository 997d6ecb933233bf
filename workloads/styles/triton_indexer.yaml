format: 1
extends: triton_chunked
description: An indexer in Triton; scores on the matrix unit, and a radix search by tl.histogram
lowering: indexer
validated_dtypes: [bf16, fp8]

select:
  passes: 4
  counting: {value: 140, source: fit; by hand}
  listing: {value: 70, source: fit; by hand}
  reductions: 1

candidates:
  - {tile_m: 128, tile_n: 128, stages: 3, warps: [8, 4]}
  - {tile_m: 16, tile_n: 32, stages: 2, warps: 4}
  - {tile_m: [64, 128, 256], tile_n: [64, 128, 256], stages: [2, 3, 4], warps: [4, 8], tune_only: true}
  - {from_machine: true}
