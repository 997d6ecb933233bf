format: 1
description: Flash attention without TMA; each warp keeps its own rows
lowering: attention

loads:
  method: async
attention:
  longest_first: true

costs:
  setup: {value: 500 cycles, source: assumed}
  step: {value: 100 cycles, source: assumed}
  score_wait: {value: 1.5 cycles, source: assumed from triton_attention}
  exchange: {value: 0.53 cycles, source: assumed from triton_attention}
  fragment_wait: {value: 9.4 cycles, source: assumed from triton_attention}
  reload: {value: 21 cycles, source: assumed from triton_attention}
  awaited_load: {value: 2 cycles, source: assumed from triton_attention}
  epilogue: {value: 200 cycles, source: assumed}
registers:
  base: {value: 20, source: assumed}
  per_copy: {value: 1, source: assumed}

candidates:
  - {tile_m: 128, tile_n: [64, 32], stages: 2, warps: 8}
  - {tile_m: 64, tile_n: [64, 32], stages: [2, 1], warps: 4}
  - {tile_m: [32, 16], tile_n: [32, 16], stages: 1, warps: 4, pre_load_v: [false, true]}
  - {tile_m: [128, 64, 32, 16], tile_n: [128, 64, 32, 16], stages: [2, 1], warps: [8, 4, 2],
     pre_load_v: [false, true], tune_only: true}
  - {from_machine: true}
