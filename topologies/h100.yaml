# A "probe" is a row of validation/data/h100_probes.csv. docs/validation.md describes the fit.
format: 1
description: NVIDIA H100 SXM, 80 GB HBM3
validated: true
gpu_names: [NVIDIA H100 80GB HBM3, NVIDIA H100]

sip:
  count: {value: 1, source: one GPU}
  link_bandwidth: {value: 450 GB/s, source: datasheet (NVLink)}

cube:
  count: {value: 8, source: probe gpc_count}
  sizes: {value: [18, 18, 18, 18, 16, 16, 16, 12], source: probes gpc_N_sms}
  lone_pes: {value: [0, 0, 2, 2, 0, 0, 0, 4], source: probes cluster_group_N_sms}
  cluster_blocks: {value: 8, source: CUDA programming guide (portable cluster size)}
  cluster_latency: {value: 65 cycles, source: probe mbarrier_remote_handoff less mbarrier_handoff}
  bandwidth: {value: 1085 GB/s, source: probe l2_read_bandwidth_one_gpc}
  share_window: {value: 400 ns, source: fit}
  share_saving: {value: 0.86, source: fit}

pe:
  count: {value: 132, source: probe sm_count}
  clock: {value: 1980 MHz, source: probe clock_unloaded}
  blocks: {value: 32, source: probe blocks_per_sm}
  threads: {value: 2048, source: probe threads_per_sm}
  block_threads: {value: 1024, source: probe threads_per_block}
  partitions: {value: 4, source: datasheet}
  registers: {value: 65536, source: probe registers_per_sm}
  barrier_latency: {value: 21 cycles, source: probe block_barrier_128_threads}
  throttle:
    matrix_ratio: {value: 0.912, source: fit}
    matrix_pes: {value: 15, source: "h100_counters.csv: 14 SMs keep the clock and 16 lose it"}
    droop: {value: 0.25, source: fit}
    onset: {value: 0.35, source: fit}
    memory_weight: {value: 0.3, source: fit}
    smoothing: {value: 13 us, source: fit}
  scratchpad:
    capacity: {value: 227 KiB, source: probe smem_per_block}
    reserved: {value: 1 KiB, source: probe smem_reserved_per_block}
    bandwidth: {value: 128 B/cycle, source: probe smem_read_bandwidth}
    shared_port: {value: false, source: probe wgmma_rate_n32_with_fills}
  matrix:
    rate: {value: 4096 FLOP/cycle, source: datasheet}
    dtype_rates:
      f32: {value: 0.0625, source: datasheet (128 FMA lanes)}
      i32: {value: 0.03125, source: datasheet (64 integer lanes)}
    latency: {value: 60 cycles, source: probe wgmma_step_latency_n128}
    queue_depth: {value: 2, source: fit}
    warp_rate: {value: 0.65, source: probes mma_sync_rate_f16_m16n8k16}
    warp_latency: {value: 80 cycles, source: fit}
  vector:
    rate: {value: 128 op/cycle, source: datasheet}
    special_rate: {value: 16 op/cycle, source: probe exp2_rate}
    warp_interval: {value: 1.33 cycles, source: fit}
    latency: {value: 24 cycles, source: probe shuffle_latency}
  dma:
    bandwidth: {value: 107 B/cycle, source: probe tma_bandwidth_one_sm}
    thread_bandwidth: {value: 77 B/cycle, source: probe cp_async_bandwidth_one_sm}
    write_bandwidth: {value: 32 B/cycle, source: probe l2_write_bandwidth_one_sm}
    request: {value: 128 B, source: probe tma_bandwidth_one_sm_32_byte_rows}
    chunk: {value: 32 KiB, source: about one pipeline step}
    in_flight: {value: 128 KiB, source: fit}
    tma_issue: {value: 50 cycles, source: fit}
    tma_latency: {value: 110 cycles, source: probe tma_latency_8_rows less l2_latency}
    thread_issue: {value: 16 cycles, source: fit}
    thread_queue: {value: 8 KiB, source: fit}

cache:
  capacity: {value: 50 MiB, source: probe l2_size}
  usable: {value: 0.825, source: probe l2_usable_private}
  halves: {value: true, source: probes l2_latency_near and l2_latency_far}
  copy_cost: {value: 0.5, source: fit}
  bandwidth: {value: 8.5 TB/s, source: fit}
  write_cost: {value: 2.1, source: fit}
  padding_cost: {value: 2.5, source: fit}
  latency: {value: 170 ns, source: fit}
  loaded_latency: {value: 120 ns, source: fit}
  far_latency: {value: 92 ns, source: probe l2_latency_far less l2_latency_near}
  far_bandwidth: {value: 3.4 TB/s, source: fit}

memory:
  capacity: {value: 80 GiB, source: datasheet}
  bandwidth: {value: 3.35 TB/s, source: datasheet}
  efficiency: {value: 0.93, source: fit}
  write_cost: {value: 1.2, source: probe dram_copy_bandwidth}
  latency: {value: 200 ns, source: fit}
  loaded_latency: {value: 350 ns, source: fit}

atomics:
  bandwidth: {value: 3.1 TB/s, source: probe atomic_bandwidth_f32x4_relaxed}
  line_interval: {value: 14.4 ns, source: probe atomic_interval_lines_64}
  fence_latency: {value: 320 ns, source: probe atomic_interval_one_warp_release}
  ordered_cost: {value: 2.2, source: probe atomic_bandwidth_f32x4_acq_rel}

launch:
  latency: {value: 700 ns, source: fit}
  cold_latency: {value: 200 ns, source: fit}
  block_latency: {value: 245 ns, source: probes block_turnaround}
  block_interval: {value: 0.6 ns, source: probe block_dispatch_interval}
