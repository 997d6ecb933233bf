format: 1
extends: generic_atomic
description: tilesim's atomic reduction; a tile goes through shared memory, then coalesced atomics
validated_dtypes: [f32, f16, i32]

loads:
  method: async
atomics:
  widest: 1 B
  through_scratchpad: true
  awaits_each_value: true
  loads_target: true
  copy_step: {value: 75 cycles, source: fit}
  instructions:
    setup: {value: 175, source: counted in the SASS}
    update_setup: {value: 70, source: counted in the SASS}
    copy: {value: 25, source: counted in the SASS}
    update: {value: 23, source: counted in the SASS}
    sign: {value: 11, source: counted in the SASS}

costs:
  setup: {value: 850 cycles, source: fit}
  step: {value: 102 cycles, source: fit}
registers:
  base: {value: 30, source: compiler reports}
