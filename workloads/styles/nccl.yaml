format: 1
description: NCCL's collectives within one node
lowering: collective

collective:
  all_reduce: {ring: [simple, ll128, ll], switch: [simple]}
  all_gather: {ring: [simple, ll128, ll]}
  reduce_scatter: {ring: [simple, ll128, ll]}
  all_to_all: {switch: [simple, ll]}
  channels: 24
  channel_bytes: {value: 4 KiB, source: NCCL gives each of a channel's 512 threads at least 8 B}
  pair_bytes: {value: 16 KiB, source: fit; by hand}
  pair_ll_bytes: {value: 16 KiB, source: recalled; the default of NCCL_P2P_LL_THRESHOLD}
  home: memory
  by_threads: true
  prefetch: 0
  simple:
    slots: 4
    slot: 1 MiB
    handover: {value: 4.67 us, source: fit}
  ll128:
    slots: 8
    slot: 576000 B
    handover: {value: 3.66 us, source: fit}
  ll:
    slots: 8
    slot: 32 KiB

costs:
  setup: {value: 4.57 us, source: fit}
