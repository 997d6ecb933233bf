format: 1
extends: generic_atomic
description: Triton's tl.atomic_add and tl.atomic_max on tiles in registers
validated_dtypes: [f32, f16, i32]

atomics:
  strided: true
limits:
  powers_of_two: true

costs:
  setup: {value: 76 cycles, source: fit}
registers:
  base: {value: 5, source: compiler reports}
  per_copy: {value: 2, source: compiler reports}
  squeeze: {value: 0.04, source: compiler reports}
