# Written by `tilesim calibrate`. Values that name no probe are those of topologies/h100.yaml.
format: 1
description: NVIDIA H100 SXM, 80 GB HBM3
validated: true
gpu_names: [NVIDIA H100 80GB HBM3, NVIDIA H100]
sip:
  count: {value: 1, source: one GPU}
  link_bandwidth: {value: 450 GB/s, source: datasheet (18 NVLinks of 25 GB/s each way)}
  link_efficiency: {value: 0.739, source: fit}
  link_buffer: {value: 256 KiB, source: assumed; covers the round trip of a credit}
  switch_latency: {value: 239 ns, source: fit}
  switch_reduces: {value: true, source: datasheet (NVLink SHARP)}
  reduce_efficiency: {value: 0.798, source: fit}
cube:
  count: {value: 8, source: probe gpc_count}
  sizes: {value: [18, 18, 16, 16, 16, 16, 16, 16], source: probe gpc_N_sms}
  lone_pes: {value: [0, 0, 0, 0, 0, 0, 0, 8], source: probe gpc_N_sms - cluster_group_N_sms}
  cluster_blocks: {value: 8, source: CUDA programming guide (portable cluster size)}
  cluster_latency: {value: 65.19 cycles, source: probe mbarrier_remote_handoff - mbarrier_handoff}
  bandwidth: {value: 1084 GB/s, source: probe l2_read_bandwidth_one_gpc}
  share_window: {value: 70 ns, source: L2 sectors read when SMs load one tile a set time apart}
  share_saving: {value: 0.75, source: the same with 2 to 16 SMs}
  share_backlog: {value: 0.37, source: fit}
  unfairness: {value: 0.08, source: fit}
pe:
  count: {value: 132, source: probe sm_count}
  clock: {value: 1980 MHz, source: probe clock_nominal}
  blocks: {value: 32, source: probe blocks_per_sm}
  threads: {value: 2048, source: probe threads_per_sm}
  block_threads: {value: 1024, source: probe threads_per_block}
  partitions: {value: 4, source: datasheet}
  registers: {value: 65536, source: probe registers_per_sm}
  barrier_latency: {value: 20.68 cycles, source: probe block_barrier_128_threads}
  handoff_latency: {value: 107.3 cycles, source: probe mbarrier_handoff - block_barrier_128_threads}
  throttle:
    matrix_ratio: {value: 0.9165, source: fit}
    matrix_pes: {value: 1, source: a lone block of products lowers the clock of its GPC}
    droop: {value: 0.2255, source: fit}
    onset: {value: 0.506, source: fit}
    smoothing: {value: 12 us, source: fit}
    sag_start: {value: 60000 ns, source: probe sag_start}
    sag_end: {value: 115000 ns, source: probe sag_end}
    sag_gain: {value: 1.425, source: fit}
  scratchpad:
    capacity: {value: 227 KiB, source: probe smem_per_block}
    reserved: {value: 1 KiB, source: probe smem_reserved_per_block}
    with_cache: {value: 256 KiB, source: datasheet}
    bandwidth: {value: 128 B/cycle, source: probe smem_read_bandwidth}
    fill_bandwidth: {value: 128 B/cycle, source: probe smem_write_bandwidth}
    async_fill_cost: {value: 0.75, source: fit}
  matrix:
    rate: {value: 4096 FLOP/cycle, source: probe wgmma_rate_n256}
    dtype_rates:
      f32: {value: 0.0625, source: datasheet (128 FMA lanes)}
      i32: {value: 0.03125, source: datasheet (64 integer lanes)}
    async: {value: true, source: probe compute_capability}
    latency: {value: 59.19 cycles, source: probe wgmma_step_latency_n128 - 1048576 / wgmma_rate_n256}
    issue_share: {value: 0.7, source: fit}
    queue_depth: {value: 7.2, source: fit}
    warp_rate: {value: 0.6612, source: probe mma_sync_rate_f16_m16n8k16 / wgmma_rate_n256}
    warp_latency: {value: 24.86 cycles, source: probe mma_sync_latency}
  vector:
    rate: {value: 128 op/cycle, source: probe fma_rate}
    special_rate: {value: 16 op/cycle, source: probe exp2_rate}
    warp_interval: {value: 1.102 cycles, source: probe 32 / fma_rate_1_warp}
    latency: {value: 24.05 cycles, source: probe shuffle_latency}
  dma:
    tma: {value: true, source: probe compute_capability}
    async: {value: true, source: probe compute_capability}
    bandwidth: {value: 107.2 B/cycle, source: probe tma_bandwidth_one_sm}
    thread_bandwidth: {value: 76.63 B/cycle, source: probe cp_async_bandwidth_one_sm}
    write_bandwidth: {value: 31.99 B/cycle, source: probe l2_write_bandwidth_one_sm}
    request: {value: 128 B, source: probe tma_bandwidth_one_sm_32_byte_rows}
    request_interval: {value: 1 cycles, source: a scan of load rates by the length of a row}
    chunk: {value: 32 KiB, source: about one pipeline step}
    interleaving: {value: 0.82, source: fit}
    in_flight: {value: 128 KiB, source: fit}
    tma_issue: {value: 61.5 cycles, source: fit}
    tma_latency: {value: 0 ns, source: probe tma_latency_8_rows - cp_async_latency - tma_issue_interval / clock_unloaded * 1000}
    thread_issue: {value: 3.45 cycles, source: fit}
    thread_operations: {value: 3, source: fit; by hand}
    thread_queue: {value: 2.78 KiB, source: fit}
cache:
  capacity: {value: 50 MiB, source: probe l2_size}
  usable: {value: 0.825, source: probe l2_usable_private / l2_size}
  halves: {value: true, source: probes l2_latency_near and l2_latency_far}
  copy_cost: {value: 0.408, source: fit}
  bandwidth: {value: 7714 GB/s, source: probe l2_read_bandwidth}
  write_cost: {value: 1.92, source: probe l2_read_bandwidth / l2_write_bandwidth}
  padding_cost: {value: 2.53, source: fit}
  padding_wait: {value: 2710 ns, source: fit}
  smallest_request: {value: 56 B, source: fit}
  latency: {value: 157.6 ns, source: probe cp_async_latency}
  loaded_latency: {value: 238 ns, source: fit}
  box_exponent: {value: 0.5, source: fit; by hand}
  latency_spread: {value: 0.4, source: fit}
  load_smoothing: {value: 750 ns, source: fit; by hand}
  far_latency: {value: 92.09 ns, source: probe l2_latency_far - l2_latency_near}
  far_bandwidth: {value: 2006 GB/s, source: probe l2_half_far_bandwidth / 2}
memory:
  capacity: {value: 81079 MiB, source: probe memory_size}
  bandwidth: {value: 3352 GB/s, source: probe dram_nominal_bandwidth}
  efficiency: {value: 0.9279, source: probe dram_read_bandwidth / dram_nominal_bandwidth}
  strided_cost: {value: 1.03, source: fit}
  part_line_cost: {value: 1.4, source: fit}
  write_cost: {value: 1.191, source: probe 2 * dram_read_bandwidth / dram_copy_bandwidth - 1}
  latency: {value: 240.9 ns, source: probe dram_loaded_4_kib_latency - l2_loaded_4_kib_latency - (l2_latency_far - l2_latency_near)}
  loaded_latency: {value: 385 ns, source: fit}
  box_exponent: {value: 0.419, source: fit}
  load_smoothing: {value: 750 ns, source: fit; by hand}
atomics:
  bandwidth: {value: 3228 GB/s, source: probe atomic_bandwidth_f32x4_relaxed}
  ordered_cost: {value: 1.726, source: probe atomic_bandwidth_f32x4_relaxed / atomic_bandwidth_f32x4_returning}
  sector: {value: 32 B, source: probe tma_reduce_bandwidth_f32_one_sm is 4/5 of l2_write_bandwidth_one_sm}
  latency: {value: 57.4 ns, source: probe atomic_interval_one_warp_acquire - cp_async_latency}
  miss_latency: {value: 192.5 ns, source: probe dram_latency - cp_async_latency}
  miss_cost: {value: 4.5, source: fit}
  in_flight: {value: 6 KiB, source: fit}
  issuing_warps: {value: 12, source: fit}
  line_interval: {value: 9.508 ns, source: probe 8 * atomic_interval_lines_8}
  slice_lines: {value: 4, source: fit; by hand}
  page: {value: 4 KiB, source: a scan of update rates by the size of the target}
  page_interval: {value: 12.66 ns, source: probe 64 * (atomic_interval_lines_64 - atomic_interval_one_warp_acq_rel / sm_count / 256)}
  page_spread: {value: 8, source: a scan of update rates by the size of the target}
  fence_latency: {value: 332.5 ns, source: probe atomic_interval_one_warp_acq_rel - atomic_interval_one_warp_acquire}
  fence_sweeps: {value: 3, source: probe (atomic_interval_one_warp_acq_rel - atomic_interval_one_warp_acquire) / l2_latency_near}
  sweep_traffic: {value: 2183 B, source: probe 16384 / 4 * (atomic_bandwidth_f32x4_relaxed / atomic_bandwidth_f32x4_acq_rel - atomic_bandwidth_f32x4_relaxed / atomic_bandwidth_f32x4_returning)}
launch:
  latency: {value: 628.5 ns, source: probe launch_warm - l2_latency_far}
  cluster_latency: {value: 415 ns, source: fit}
  block_latency: {value: 240 ns, source: probe block_turnaround_128_threads}
  block_interval: {value: 0.6009 ns, source: probe block_dispatch_interval}
  jitter: {value: 100 ns, source: fit}
  gap: {value: 11 ns, source: fit; the mean between two kernels of a CUDA graph in validation/pytorch}
power:
  idle: {value: 172.7 W, source: probe power_waiting}
  limit: {value: 700 W, source: probe power_limit}
  flop: {value: 0.929 pJ, source: probe (power_wgmma - power_waiting) / its FLOP rate}
  padding_cost: {value: 0.3899, source: probe (power_wgmma_zeros - power_waiting) / (power_wgmma - power_waiting)}
  bf16_cost: {value: 0.83, source: fit}
  vector_operation: {value: 17.3 pJ, source: fit}
  cache_byte: {value: 38.75 pJ, source: probe (power_l2_reads - power_waiting) / bandwidth_l2_reads}
  memory_byte: {value: 77.98 pJ, source: probe (power_dram_reads - power_waiting) / bandwidth_dram_reads - ((power_l2_reads - power_waiting) / bandwidth_l2_reads)}
  voltage_exponent: {value: 0.505, source: fit}
network:
  queue:
    home: {value: memory, source: SMs reach each other through memory}
styles:
  collective: nccl
