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
  queries_first: true
  sums_each_step: true
limits:
  powers_of_two: true
  tile_m_multiple: 16
  min_mma_k: {value: 16, source: Triton's min_dot_size}

costs:
  score_wait: {value: 1.5 cycles, source: fit}
  exchange: {value: 0.53 cycles, source: fit}
  fragment_wait: {value: 9.4 cycles, source: fit}
  reload: {value: 21 cycles, source: fit}
  softmax: {value: 4.5, source: "SASS: scale, maximum, shift, add and half a pack"}
  convert: {value: 5, source: SASS}
  awaited_load: {value: 2 cycles, source: fit; from an early fit of triton_pointer}
  epilogue: {value: 300 cycles, source: fit; by hand}
registers:
  base: {value: 4, source: compiler reports}
  per_copy: {value: 2.5, source: compiler reports}
  loaded_at_once: {value: 0.35, source: compiler reports}
  per_row: {value: 5, source: compiler reports}
  per_masked_row: {value: 4, source: compiler reports}
  for_fragments: {value: 24, source: compiler reports}
  cold_spills: {value: 13, source: "SASS: the words that 13 loops with spills read back"}
  hot_spills: {value: 0.56, source: fit}
  squeeze: {value: 0.08, source: compiler reports}

candidates:
  - {tile_m: 128, tile_n: [64, 128, 32], stages: 2, warps: 8}
  - {tile_m: 64, tile_n: [64, 32], stages: [2, 1], warps: 4}
  - {tile_m: [32, 16], tile_n: 32, stages: 2, warps: 2}
  - {tile_m: [32, 16], tile_n: [32, 16], stages: 1, warps: [4, 2], pre_load_v: [false, true]}
  - {tile_m: [128, 64, 32, 16], tile_n: [128, 64, 32, 16], stages: [2, 1], warps: [8, 4, 2],
     pre_load_v: [false, true], tune_only: true}
