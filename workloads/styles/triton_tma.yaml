format: 1
description: Triton GEMM with tensor descriptors (TMA loads and store)
lowering: gemm
validated_dtypes: [f16]

loads:
  method: tma
  stage_in_registers: true
  in_turn_up_to: 65536
matrix:
  transposes_by_element: true
stores:
  method: tma
  staging: pipeline
limits:
  powers_of_two: true
  tile_m_multiple: 16
  min_mma_k: {value: 16, source: Triton's min_dot_size}

costs:
  stage: {value: 192 cycles, source: fit}
  step: {value: 89.5 cycles, source: fit}
  epilogue: {value: 632 cycles, source: fit}
  refill_fence: {value: 68 cycles, source: fit}
  loop_instructions: {value: 66, source: compiler output}
  descriptor_instructions: {value: 22, source: compiler output}
  convert: {value: 2.06, source: fit}
  unpack: {value: 9, source: "assumed: a shift, a mask, a subtraction, a conversion and half a pack, at half rate"}
  promote: {value: 2, source: "assumed: a multiplication by the row's scale, and an FMA with the column's"}
registers:
  base: {value: 26, source: compiler reports}
  fragments: {value: 0.32, source: compiler reports}
  squeeze: {value: 0.03, source: compiler reports}
scratchpad:
  results_over_barriers: true

candidates:
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: [4, 3], warps: 8}
  - {tile_m: 256, tile_n: 128, tile_k: 64, stages: 4, warps: 8}
  - {tile_m: 128, tile_n: 128, tile_k: 128, stages: 3, warps: 8}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: [3, 2], warps: 4}
  - {tile_m: 64, tile_n: 128, tile_k: 64, stages: 4, warps: 4}
  - {tile_m: [64, 16], tile_n: 64, tile_k: 128, stages: 4, warps: 4}
  - {tile_m: 64, tile_n: 64, tile_k: 64, stages: 3, warps: 4}
