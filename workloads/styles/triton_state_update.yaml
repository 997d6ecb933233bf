format: 1
extends: triton_chunked
description: Decoding for linear attention and Mamba-2; a block keeps columns of a state in registers
lowering: state_update
validated_dtypes: [bf16]

costs:
  setup: {value: 0 cycles, source: fit; by hand}
  step: {value: 0 cycles, source: fit; by hand}
  address: {value: 4 cycles, source: fit; by hand}

candidates:
  - {tile_n: [32, 64, 8], warps: 4}
  - {tile_n: [8, 16, 32, 64, 128], warps: [1, 2, 4, 8], tune_only: true}
  - {from_machine: true}
