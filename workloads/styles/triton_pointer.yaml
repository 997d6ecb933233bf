format: 1
description: Triton GEMM with masked pointer loads (cp.async)
lowering: gemm
validated_dtypes: [f16]

loads:
  method: async
  stage_in_registers: true
  past_the_end: true
  word_an_element: true
  in_turn_up_to: 32
  awaited_stages: [2, 3]
matrix:
  transposes_by_element: true
  serialised_stages: [2]
stores:
  method: plain
  staging: pipeline
limits:
  powers_of_two: true
  tile_m_multiple: 16
  min_mma_k: {value: 16, source: Triton's min_dot_size}

costs:
  setup: {value: 100 cycles, source: fit; by hand}
  step: {value: 51.5 cycles, source: fit}
  address: {value: 26.6 cycles, source: fit}
  awaited_load: {value: 3.25 cycles, source: fit}
  epilogue: {value: 336 cycles, source: fit}
  loop_instructions: {value: 24, source: compiler output}
  descriptor_instructions: {value: 28, source: compiler output}
  load_instructions: {value: 7, source: compiler output}
  convert: {value: 4.43, source: fit}
  unpack: {value: 9, source: "assumed: a shift, a mask, a subtraction, a conversion and half a pack, at half rate"}
  promote: {value: 2, source: "assumed: a multiplication by the row's scale, and an FMA with the column's"}
registers:
  base: {value: 23, source: compiler reports}
  per_copy: {value: 3.1, source: compiler reports}
  per_sum: {value: 0.05, source: compiler reports}
  loaded_at_once: {value: 0.27, source: compiler reports}
  fragments: {value: 0.64, source: compiler reports}
  cold_spills: {value: 20, source: fit; by hand}
  hot_spills: {value: 0.6, source: fit; by hand}
  squeeze: {value: 0.05, source: compiler reports}
scratchpad:
  results: bands

candidates:
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: [4, 3], warps: 8}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 3, warps: 4}
  - {tile_m: 128, tile_n: 128, tile_k: 32, stages: 4, warps: 4}
  - {tile_m: 64, tile_n: 256, tile_k: 32, stages: 4, warps: 4}
  - {tile_m: 64, tile_n: [128, 64], tile_k: 64, stages: [5, 4], warps: 4}
  - {tile_m: 64, tile_n: 32, tile_k: 128, stages: 5, warps: 4}
  - {tile_m: [32, 16], tile_n: 64, tile_k: 128, stages: 4, warps: 4}
  - {tile_m: [64, 16], tile_n: 64, tile_k: 32, stages: 2, warps: 4}
