format: 1
description: Triton convolution as an implicit GEMM, with masked pointer loads (cp.async)
extends: triton_pointer
lowering: conv2d
validated_dtypes: [bf16]

# The grid's first axis is the pixels.
schedule:
  group_axis: n
  group: 1

# Compiler output is the SASS of Triton 3.6 for sm_90, with a 3x3 window.
matrix:
  serialised_tile_n: {value: 256, source: compiler output}
costs:
  # A block divides to find its pixels, and each step to find its tap, before the MMAs start.
  setup: {value: 600 cycles, source: fit}
  step: {value: 200 cycles, source: fit}
  # These were fitted to the GEMM's timings, and to none of this kernel's.
  address: {value: 26.6 cycles, source: assumed from triton_pointer}
  awaited_load: {value: 3.25 cycles, source: assumed from triton_pointer}
  epilogue: {value: 336 cycles, source: assumed from triton_pointer}
  convert: {value: 4.43, source: assumed from triton_pointer}
  loop_instructions: {value: 85, source: compiler output}
  load_instructions: {value: 8.5, source: compiler output}

candidates:
  - {tile_m: 128, tile_n: [128, 256], tile_k: 64, stages: 3, warps: 8}
  - {tile_m: 256, tile_n: 64, tile_k: 32, stages: 4, warps: 8}
  - {tile_m: 128, tile_n: 64, tile_k: 32, stages: 5, warps: 4}
  - {tile_m: 64, tile_n: 64, tile_k: 64, stages: 4, warps: 4}
  - {tile_m: 32, tile_n: 32, tile_k: 64, stages: 2, warps: 2}
