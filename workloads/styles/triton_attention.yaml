format: 1
description: Flash attention in Triton with pointer loads
lowering: attention
validated_dtypes: [f16]

loads:
  method: async
  stage_in_registers: true
attention:
  separate_diagonal: true
  warps_split_rows: true
limits:
  powers_of_two: true
  tile_m_multiple: 16

costs:
  setup: {value: 500 cycles, source: assumed}
  step: {value: 124 cycles, source: fit}
  softmax: {value: 7.93, source: fit}
  exchange: {value: 4.5 cycles, source: fit}
  epilogue: {value: 300 cycles, source: assumed}
registers:
  base: {value: 20, source: compiler reports}
  per_copy: {value: 2.5, source: compiler reports}
  hot_spills: {value: 0.833, source: fit}

candidates:
  - {tile_m: 128, tile_n: [64, 128, 32], stages: 2, warps: 8}
  - {tile_m: 64, tile_n: [64, 32], stages: [2, 1], warps: 4}
  - {tile_m: [32, 16], tile_n: 32, stages: 2, warps: 2}
  - {tile_m: [32, 16], tile_n: [32, 16], stages: 1, warps: [4, 2], pre_load_v: [false, true]}
