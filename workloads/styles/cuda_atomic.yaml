format: 1
extends: generic_atomic
description: tilesim's atomic reduction; a tile goes through shared memory, then coalesced atomics
validated_dtypes: [f32, f16, i32]

loads:
  method: async
atomics:
  through_scratchpad: true
  awaits_each_value: true

costs:
  setup: {value: 841 cycles, source: fit}
  step: {value: 121 cycles, source: fit}
