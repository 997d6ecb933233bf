format: 1
description: vLLM's own all-reduce, in one or two shots; what it does not take goes to NCCL
lowering: collective
validated_dtypes: [bf16]
fallback: nccl

collective:
  all_reduce: {one_shot: [simple], two_shot: [simple]}
  below_bytes: {value: 8 MiB, source: recalled from vLLM}
  most_devices: {value: 8, source: vLLM's custom_all_reduce.cuh}
  channels: {value: 36, source: recalled from vLLM}
  channel_bytes: {value: 1 KiB, source: assumed}
  home: memory
  by_threads: true
  prefetch: 0
  simple:
    slots: 4
    slot: 256 KiB
    handover: {value: 1.3 us, source: fit; by hand}

costs:
  setup: {value: 1 us, source: fit; by hand}
