format: 1
description: Linear attention and delta rules in chunks, with flash-linear-attention's launches
lowering: chunked_scan
validated_dtypes: [bf16]

costs:
  setup: {value: 200 cycles, source: assumed}
  step: {value: 100 cycles, source: assumed}
  address: {value: 14 cycles, source: fit; by hand}
  epilogue: {value: 80 cycles, source: fit; by hand}
  convert: {value: 2, source: assumed}
registers:
  base: {value: 26, source: compiler reports}
  per_sum: {value: 0.4, source: compiler reports}

candidates:
  - {tile_m: 64, tile_n: [32, 64], stages: 3, warps: 4}
  - {tile_m: 64, tile_n: 32, stages: 2, warps: 4}
  - {tile_m: 16, tile_n: 16, stages: 1, warps: 4}
  - {tile_m: [32, 64, 128], tile_n: [16, 32, 64, 128], stages: [2, 3, 4], warps: [4, 8], tune_only: true}
  - {from_machine: true}
