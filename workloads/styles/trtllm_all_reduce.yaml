format: 1
description: The all-reduce of TensorRT-LLM and SGLang, which pushes its data and needs no barriers
extends: serving_all_reduce

collective:
  simple:
    handover: {value: 0.4 us, source: fit; by hand}

costs:
  setup: {value: 0.5 us, source: fit; by hand}
