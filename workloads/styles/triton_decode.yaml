format: 1
extends: triton_attention
description: Flash decoding in Triton; a launch of partitions, then a merge
lowering: decode
validated_dtypes: [f16]

attention:
  always_merge: true

costs:
  step: {value: 96 cycles, source: fit}
  merge_step: {value: 814 cycles, source: fit}
  merge_end: {value: 1710 cycles, source: fit}

candidates:
  - {tile_m: 16, tile_n: 64, stages: 2, warps: 4, partition: [2048, 4096, 1024, 512, 256]}
  - {tile_m: 16, tile_n: 32, stages: [3, 1], warps: 4, partition: [2048, 4096, 1024, 512, 256]}
