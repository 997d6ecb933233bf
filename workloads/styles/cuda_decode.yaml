format: 1
description: tilesim's paged decoding; each warp streams its own tokens
lowering: decode
validated_dtypes: [f16, bf16]
bookkeeping: 512 B

loads:
  method: async
matrix:
  method: warp
stores:
  staging: none
attention:
  warps_split_keys: true
  merge_rows: 32
  merge_columns: 32
limits:
  tile_m_multiple: 16
  warps: [1, 2, 4, 8]

costs:
  setup: {value: 500 cycles, source: fit; by hand}
  step: {value: 797 cycles, source: fit}
  step_instructions: {value: 200, source: fit; by hand}
  fragment_wait: {value: 20.8 cycles, source: fit}
  combine: {value: 119 cycles, source: fit}
  finish_parts: {value: 2, source: fit; by hand}
  merge_end: {value: 2370 cycles, source: fit}
registers:
  base: {value: 8, source: compiler reports}

candidates:
  - {tile_m: 16, tile_n: 64, stages: 2, warps: 4, partition: [3072, 2048, 1536, 1024, 512, 256]}
  - {tile_m: 16, tile_n: 32, stages: 2, warps: 2, partition: [2048, 1024, 512, 256]}
