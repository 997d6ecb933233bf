# Small runs in which every key of a topology, a style or a workload must move a result.
# Each gives a topology and a workload, as a file and changes to it, and changes to the style.
# `tries` lists the beginnings of the keys that it is there for.

# They describe a file, or have a test of their own.
exempt:
  topology.name topology.description topology.validated topology.gpu_names topology.launch.gap
  workload.name workload.description workload.exact style.name style.description
  topology.note style.validated_dtypes workload.tiles_file topology.styles.tiles
# They act by refusing.
guards:
  style.limits. style.lowering workload.op topology.memory.capacity
  topology.network.sram.capacity topology.pe.block_threads topology.cube.cluster_blocks topology.styles.rowwise
  topology.styles.reshard topology.styles.chunked_scan topology.styles.ssd_scan
  topology.styles.state_update topology.styles.conv1d
  topology.network.nodes.N.name topology.network.memory_per topology.sip.count
# Other values for the keys that hold text.
values:
  workload.kernel=cuda_tma; style.fallback=cuda_async; topology.styles.gemm=cuda_tma;
  topology.styles.attention=cuda_attention; topology.styles.decode=cuda_decode;
  topology.styles.atomic_reduce=cuda_atomic; topology.styles.rowwise=generic_gemm;
  topology.styles.collective=generic_collective; topology.styles.conv2d=triton_conv;
  topology.styles.experts=cutlass_experts;
  topology.styles.chunked_scan=generic_gemm; topology.styles.ssd_scan=generic_gemm;
  topology.styles.state_update=generic_gemm; topology.styles.conv1d=generic_gemm;
  topology.styles.indexer=triton_indexer; topology.styles.sparse=triton_sparse;
  topology.styles.reshard=generic_gemm; workload.in_scratchpad=C; workload.in_sram=C;
  style.variants.fp8=cuda_tma; style.variants.i8=cuda_tma; style.variants.tf32=cuda_tma;
  style.variants.scaled=generic_gemm; style.variants.unpacking=generic_gemm;
  topology.network.failed_nodes=sip0.cube0.router7;
  topology.cube.sizes=[1, 5]; topology.network.nodes.0.name=halt0..3;
  topology.network.links.3.from=[host, sip0.cube0.sram, stop2]; topology.network.links.2.to=stop0

a_gemm_by_tma:
  tries:
    topology.pe topology.cache topology.memory topology.cube topology.launch topology.power
    topology.styles.gemm workload style.lo style.matrix style.stores style.costs style.book
    style.scratchpad style.limits style.schedule.group
  topology: small_gpu.yaml
  workload: m=700; n=512; k=256; tile_m=128; tile_n=128; tile_k=64; stages=4; warps=8

b_gemm_by_threads:
  tries:
    topology.pe topology.cache style.lo style.matrix style.costs style.registers style.scratchpad
    style.limits
  topology: small_gpu.yaml
  workload:
    kernel=triton_pointer; m=300; n=500; k=200; tile_m=128; tile_n=64; tile_k=32; stages=2;
    warps=4; dtype=bf16

gemm_of_warp_products:
  tries:
    topology.pe.matrix topology.pe.dma topology.power style.lo style.costs style.registers
    workload.registers workload.spills
  topology: small_gpu.yaml
  workload:
    kernel=cuda_async; m=512; n=512; k=256; tile_m=128; tile_n=128; tile_k=32; stages=3; warps=4;
    dtype=bf16

gemm_of_one_stage:
  tries:
    style.loads style.registers style.scratchpad style.book workload.smem_bytes
    topology.pe.scratchpad topology.pe.threads topology.pe.blocks topology.pe.registers
  topology: small_gpu.yaml
  workload:
    kernel=triton_pointer; m=1024; n=512; k=64; tile_m=64; tile_n=64; tile_k=32; stages=1; warps=4

gemm_that_fills_the_scratchpad:
  tries: style.scratchpad style.book topology.pe.scratchpad
  topology: small_gpu.yaml; pe.scratchpad.capacity=64 KiB
  workload:
    kernel=triton_tma; m=1024; n=512; k=64; tile_m=128; tile_n=128; tile_k=32; stages=1; warps=4

gemm_in_clusters:
  tries: topology.cube topology.launch style.costs style.matrix
  topology: small_gpu.yaml
  workload:
    kernel=mosaic; m=512; n=768; k=256; tile_m=128; tile_n=128; tile_k=64; stages=3; warps=4;
    cluster_m=2; cluster_n=2

gemm_that_spills:
  tries: style.registers topology.pe.thread_registers
  topology: small_gpu.yaml
  workload:
    kernel=triton_pointer; m=256; n=256; k=128; tile_m=256; tile_n=128; tile_k=32; stages=3;
    warps=4

gemm_with_idle_keys:
  tries: style.matrix topology.pe.matrix.dtype_rates.i8
  topology: small_gpu.yaml
  workload:
    m=16; n=512; k=256; dtype=i8; tile_m=16; tile_n=128; tile_k=64; stages=4; warps=4; blocks=5;
    fixup=atomic; group_m=2; placement_a=row_wise

gemm_under_stream_k:
  tries: workload style.schedule style.costs style.loads style.stores topology.atomics
  topology: small_gpu.yaml
  workload:
    kernel=flaggems_streamk; m=896; n=512; k=512; tile_m=128; tile_n=128; tile_k=64; stages=3;
    warps=8

gemm_split:
  tries: workload.split_k workload.fixup style.stores style.schedule
  topology: small_gpu.yaml
  workload:
    kernel=cuda_tma; m=128; n=256; k=512; tile_m=128; tile_n=128; tile_k=64; stages=3; warps=8;
    split_k=2

gemm_of_a_family:
  tries: style.family
  topology: small_gpu.yaml
  workload: kernel=cublas; m=128; n=200; k=2048

gemm_in_tensor_memory:
  tries: topology.pe.tensor_memory topology.pe.matrix.pairs style.matrix
  topology: b200; pe.count=4; cube.count=1; cube.sizes=[1]
  workload:
    kernel=cublas; m=512; n=1024; k=256; tile_m=128; tile_n=256; tile_k=64; stages=4; warps=4;
    cluster_m=2
gemm_of_a_library_in_fp8:
  tries: style.variants
  topology: small_gpu.yaml; styles.gemm=
  workload: m=64; n=128; k=256; transpose_b=1; dtype=fp8

gemm_of_a_library_in_i8:
  tries: style.variants
  topology: small_gpu.yaml; styles.gemm=
  workload: m=64; n=128; k=256; transpose_b=1; dtype=i8

gemm_of_a_library_in_tf32:
  tries: style.variants
  topology: small_gpu.yaml; styles.gemm=
  workload: m=64; n=128; k=256; transpose_b=1; dtype=tf32

gemm_with_open_warps:
  tries: style.limits.rows_per_warp
  topology: small_gpu.yaml
  workload: kernel=cuda_tma; m=128; n=256; k=128; tile_m=64; tile_n=256; tile_k=64; stages=3

gemm_that_falls_back:
  tries: style.fallback
  topology: small_gpu.yaml; pe.dma.tma=false; pe.matrix.async=false
  workload: m=256; n=256; k=128; tile_m=128; tile_n=128; tile_k=64; stages=3; warps=8

gemm_in_short_tiles:
  tries: style.costs.refill_fence topology.memory.box_exponent
  topology: small_gpu.yaml; memory.bandwidth=200 GB/s
  workload:
    kernel=triton_tma; m=64; n=1024; k=512; tile_m=32; tile_n=64; tile_k=64; stages=2; warps=4

gemm_past_the_cache:
  tries:
    topology.cache topology.memory topology.pe.throttle topology.cube workload.cache
    workload.group
  topology:
    small_gpu.yaml; cache.capacity=512 KiB; cache.bandwidth=200 GB/s; cache.padding_wait=100 ns;
    pe.throttle.onset=0.01; pe.throttle.sag_start=4 us; pe.throttle.sag_end=8 us
  workload: m=700; n=768; k=256; tile_m=128; tile_n=128; tile_k=64; stages=4; warps=8

gemm_under_a_cap:
  tries: topology.power workload.duty topology.technology.area
  topology: small_gpu.yaml; power.idle=172.7 W; power.limit=190 W; cache.halves=false
  workload:
    m=512; n=384; k=512; tile_m=128; tile_n=128; tile_k=64; stages=4; warps=8; duty=sustained

gemm_without_a_cache_or_power:
  tries: topology.memory
  topology: small_gpu.yaml; cache.capacity=0 B; power.idle=; network.buffer=1 KiB
  workload: m=256; n=256; k=256; tile_m=128; tile_n=128; tile_k=64; stages=4; warps=8; cache=warm

gemm_on_the_chiplet:
  tries:
    topology.network.mesh topology.network.host topology.pe.dma topology.pe.matrix.shares
    topology.memory topology.sip.endpoint workload.placement workload.sips topology.network.kind
  topology: small_chiplet.yaml
  workload: m=64; n=256; k=128; epilogue=gelu; warps=4; group_m=4

gemm_as_it_is_split:
  tries: workload.split workload.resident workload.placement
  topology: small_chiplet.yaml
  workload:
    m=64; n=256; k=256; tile_m=16; tile_n=32; tile_k=32; stages=2; split=rows; resident=a

gemm_on_systolic_arrays:
  tries: topology.pe.matrix
  topology: small_chiplet.yaml; pe.matrix.dataflow=weight_stationary; pe.scratchpad.bandwidth=8 KiB/cycle
  workload: m=64; n=2048; k=256; tile_m=64; tile_n=128; tile_k=128; stages=2

tiles_that_the_scratchpad_limits:
  tries: topology.pe.scratchpad.streams
  topology: small_chiplet.yaml; pe.scratchpad.capacity=32 KiB
  workload: m=256; n=1024; k=256

gemm_over_the_mesh:
  tries: topology.network topology.sip
  topology: small_chiplet.yaml; sip.count=4; sip.network=mesh; network.buffer=1 KiB
  workload:
    kernel=generic_gemm; m=256; n=256; k=64; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4;
    sips=4; placement_a=row_wise; placement_b=column_wise; placement_c=interleaved

gemm_over_listed_links:
  tries: topology.network.nodes topology.network.links topology.network.memory_per
  topology: listed_network.yaml
  workload:
    kernel=generic_gemm; m=128; n=128; k=128; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

a_gather:
  tries: workload.relays workload.in_ workload.scratchpad_in_use topology.styles.reshard
  topology: small_chiplet.yaml; pe.scratchpad.capacity=96 KiB
  workload:
    op=reshard; m=64; n=256; placement_a=column_wise; placement_c=replicate;
    scratchpad_in_use=40 KiB

gemm_from_controllers:
  tries:
    topology.memory.controllers topology.memory.interleave topology.network.multicast
    topology.network.mesh.memory topology.network.mesh.rows topology.network.mesh.connection_choice
  topology:
    small_chiplet.yaml; memory.controllers=4; network.mesh.memory_routers=[3, 12];
    network.mesh.memory_cubes=[0, 2]; network.mesh.rows=5; memory.bandwidth=16 GB/s
  workload:
    kernel=generic_gemm; m=256; n=256; k=128; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

host_and_sram:
  tries: topology.network.host topology.network.sram topology.network.mesh.sram topology.technology
  topology: small_chiplet.yaml
  workload: host_and_sram.yaml

attention_with_a_producer:
  tries: workload topology.styles.attention topology.pe.vector style.attention style.costs
  topology: small_gpu.yaml
  workload:
    op=attention; q_heads=4; kv_heads=2; head_dim=64; seq_q=256; seq_kv=512; causal=true;
    tile_m=128; tile_n=64; stages=2; warps=8

attention_of_a_library:
  tries: style.attention
  topology: small_gpu.yaml
  workload:
    kernel=flash3; op=attention; q_heads=4; kv_heads=2; head_dim=64; batch=2; seq_q=512;
    seq_kv=512; causal=true

attention_on_a_paged_cache:
  tries: style.attention style.costs
  topology: small_gpu.yaml
  workload:
    kernel=flash3_paged; op=attention; q_heads=4; kv_heads=1; head_dim=64; seq_q=1; seq_kv=2048;
    page_size=16

attention_of_many_sequences:
  tries: style.costs.next_task
  topology: small_gpu.yaml
  workload: kernel=flash3_paged; op=attention; batch=40; q_heads=1; head_dim=64; seq_q=1; seq_kv=16

attention_in_a_window:
  tries: style.attention.window
  topology: small_gpu.yaml
  workload:
    kernel=flash3_paged; op=attention; q_heads=1; head_dim=64; seq_q=1; seq_kv=512; window=256

attention_in_fp8:
  tries: style.attention.promotes
  topology: small_gpu.yaml
  workload:
    kernel=flash3_paged_fp8; op=attention; q_heads=1; head_dim=64; seq_q=1; seq_kv=512; dtype=fp8

attention_of_few_blocks:
  tries: style.attention.split
  topology: small_gpu.yaml
  workload: kernel=flash2; op=attention; q_heads=1; head_dim=64; seq_q=128; seq_kv=1024

attention_by_threads:
  tries: workload.pre_load_v style.attention style.costs
  topology: small_gpu.yaml; pe.matrix.async=false
  workload:
    kernel=triton_attention; op=attention; q_heads=4; kv_heads=2; head_dim=64; seq_q=128;
    seq_kv=128; causal=true; tile_m=32; tile_n=64; stages=1; warps=4

attention_that_spills:
  tries: topology.pe.scratchpad.with_cache style.costs style.registers
  topology: small_gpu.yaml; pe.matrix.async=false
  workload:
    kernel=triton_attention; op=attention; q_heads=1; head_dim=256; seq_q=128; seq_kv=256;
    tile_m=128; tile_n=64; stages=2; warps=4

attention_that_spills_under_a_mask:
  tries: style.registers
  topology: small_gpu.yaml; pe.matrix.async=false
  workload:
    kernel=triton_attention; op=attention; q_heads=1; head_dim=128; seq_q=128; seq_kv=256;
    causal=true; tile_m=128; tile_n=128; stages=2; warps=4

decoding:
  tries: workload.partition topology.styles.decode style.attention style.costs
  topology: small_gpu.yaml
  workload:
    op=attention; q_heads=4; kv_heads=2; head_dim=64; seq_q=1; seq_kv=1024; tile_m=16; tile_n=64;
    stages=2; warps=4; partition=128

decoding_beside_its_keys:
  tries: workload.placement
  topology: small_chiplet.yaml
  workload:
    op=attention; q_heads=8; head_dim=64; seq_q=1; seq_kv=256; tile_m=16; tile_n=64; stages=2;
    warps=4; partition=256; placement_q=batch_wise; placement_kv=batch_wise; placement_o=batch_wise

decoding_in_one_part:
  tries: style.attention style.costs
  topology: small_gpu.yaml
  workload:
    kernel=cuda_decode; op=attention; q_heads=4; kv_heads=2; head_dim=64; seq_q=1; seq_kv=256;
    tile_m=16; tile_n=64; stages=2; warps=4; partition=256

atomics:
  tries: workload topology.atomics topology.styles.atomic style.atomics
  topology: small_gpu.yaml
  workload: op=atomic_reduce; m=64; n=256; k=8; dtype=f32; tile_m=32; tile_n=32; warps=4

atomics_in_order:
  tries: topology.atomics style.atomics
  topology: small_gpu.yaml; atomics.bandwidth=100 GB/s; atomics.page_interval=200 ns
  workload:
    kernel=cuda_atomic; op=atomic_reduce; m=16; n=32; k=16; dtype=f32; atomic=max; order=acq_rel;
    tile_m=16; tile_n=32; warps=4

atomic_loads:
  tries: topology.atomics style.atomics
  topology: small_gpu.yaml
  workload:
    kernel=cuda_atomic; op=atomic_reduce; m=32; n=32; k=4; dtype=f32; atomic=load; tile_m=32;
    tile_n=32; warps=4

rows:
  tries: workload.function topology.styles.rowwise
  topology: small_gpu.yaml
  workload: op=rowwise; function=rms_norm; m=32; n=1024; spills=8; smem_bytes=0

all_reduce_of_gpus:
  tries:
    workload.devices workload.bytes workload.algorithm workload.protocol workload.channels
    topology.sip topology.styles.collective style.collective
  topology: small_gpu.yaml; sip.count=4; sip.switch_reduces=true; styles.collective=nccl
  workload: op=all_reduce; devices=4; bytes=16384; algorithm=switch

all_reduce_of_cubes:
  tries: workload.device topology.network.queue style.collective topology.technology
  topology: small_chiplet.yaml
  workload: op=all_reduce; devices=2; bytes=131072; channels=1

energy_of_f16:
  tries: topology.technology topology.memory.kind
  topology: small_chiplet.yaml
  workload: m=20; n=256; k=64; dtype=f16; tile_m=32; tile_n=32; tile_k=64; stages=2; epilogue=relu

energy_of_bf16:
  tries: topology.technology
  topology: small_chiplet.yaml; memory.kind=gddr
  workload: m=20; n=256; k=64; dtype=bf16; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_f32:
  tries: topology.technology
  topology: small_chiplet.yaml; memory.kind=ddr
  workload: m=20; n=256; k=64; dtype=f32; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_tf32:
  tries: topology.technology
  topology: small_chiplet.yaml
  workload: m=20; n=256; k=64; dtype=tf32; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_fp8:
  tries: topology.technology
  topology: small_chiplet.yaml
  workload: m=20; n=256; k=64; dtype=fp8; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_i8:
  tries: topology.technology
  topology: small_chiplet.yaml
  workload: m=20; n=256; k=64; dtype=i8; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_i32:
  tries: topology.technology
  topology: small_chiplet.yaml
  workload: m=20; n=256; k=64; dtype=i32; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_i4:
  tries: topology.technology topology.pe.matrix.dtype_rates.i4
  topology: small_chiplet.yaml; pe.matrix.dtype_rates.i4=4
  workload: m=20; n=256; k=64; dtype=i4; tile_m=32; tile_n=32; tile_k=64; stages=2

energy_of_fp4:
  tries: topology.technology topology.pe.matrix.dtype_rates.fp4
  topology: small_chiplet.yaml; pe.matrix.dtype_rates.fp4=4
  workload: m=20; n=256; k=64; dtype=fp4; tile_m=32; tile_n=32; tile_k=64; stages=2

gemm_of_4_bit_weights:
  tries: workload.b_scale workload.zero_points style.costs.unpack style.costs.scale style.loads.word
  topology: small_gpu.yaml
  workload:
    kernel=generic_gemm; m=64; n=64; k=128; b_dtype=i4; b_scale_k=32; tile_m=64; tile_n=64; tile_k=64;
    stages=2; warps=4

our_gemm_of_4_bit_weights:
  tries: style.variants.unpacking
  topology: small_gpu.yaml
  workload: kernel=cuda_tma; m=16; n=64; k=512; transpose_b=1; b_dtype=i4; b_scale_k=32; tile_m=16

weights_unpacked_in_slices:
  tries: style.matrix.slice_k style.costs.slice style.costs.group
  topology: small_gpu.yaml
  workload:
    kernel=cuda_tma_i4; m=16; n=64; k=1024; transpose_b=1; b_dtype=i4; b_scale_k=32; tile_m=16;
    tile_n=64; tile_k=256; stages=3; warps=4

our_gemm_in_scaled_fp8:
  tries: style.variants.scaled
  topology: small_gpu.yaml
  workload: kernel=cuda_tma; m=64; n=64; k=256; transpose_b=1; dtype=fp8; a_scale_k=128; tile_m=64

gemm_in_scaled_fp8:
  tries: workload.a_scale style.costs.promote style.costs.around_product
  topology: small_gpu.yaml
  workload:
    kernel=generic_gemm; m=64; n=64; k=128; dtype=fp8; a_scale_k=64; tile_m=64; tile_n=64; tile_k=64;
    stages=2; warps=4

gemm_in_bf16:
  tries: topology.pe.matrix.dtype_rates.bf16 style.limits.transpose
  topology: small_gpu.yaml
  workload: m=64; n=64; k=128; dtype=bf16; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

gemm_in_f32:
  tries: topology.pe.matrix.dtype_rates.f32 style.limits.transpose
  topology: small_gpu.yaml
  workload: m=64; n=64; k=128; dtype=f32; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

gemm_in_tf32:
  tries: topology.pe.matrix.dtype_rates.tf32 style.limits.transpose
  topology: small_gpu.yaml
  workload: m=64; n=64; k=128; dtype=tf32; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

gemm_in_fp8:
  tries:
    topology.pe.matrix.dtype_rates.fp8 topology.pe.matrix.any_layout style.limits.transpose
    style.matrix.transposes
  topology: small_gpu.yaml
  workload: m=64; n=64; k=128; dtype=fp8; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

gemm_in_i32:
  tries: topology.pe.matrix.dtype_rates.i32 style.limits.transpose
  topology: small_gpu.yaml
  workload: m=64; n=64; k=128; dtype=i32; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

ring_by_simple:
  tries: style.collective.simple
  topology: small_chiplet.yaml
  workload: op=all_gather; devices=2; bytes=131072; channels=1; algorithm=ring; protocol=simple

ring_by_ll128:
  tries: style.collective.ll128
  topology: small_chiplet.yaml
  workload: op=all_gather; devices=2; bytes=131072; channels=1; algorithm=ring; protocol=ll128

ring_by_ll:
  tries: style.collective.ll
  topology: small_chiplet.yaml
  workload: op=all_gather; devices=2; bytes=131072; channels=1; algorithm=ring; protocol=ll

all_reduce_by_choice:
  tries: style.collective.all_reduce style.collective.pair
  topology: small_gpu.yaml; sip.count=2
  workload: op=all_reduce; kernel=generic_collective; devices=2; bytes=8192

all_gather_by_choice:
  tries: style.collective.all_gather style.collective.pair
  topology: small_gpu.yaml; sip.count=2
  workload: op=all_gather; kernel=generic_collective; devices=2; bytes=8192

reduce_scatter_by_choice:
  tries: style.collective.reduce_scatter style.collective.pair
  topology: small_gpu.yaml; sip.count=2
  workload: op=reduce_scatter; kernel=generic_collective; devices=2; bytes=8192

all_to_all_by_choice:
  tries: style.collective.all_to_all style.collective.pair
  topology: small_gpu.yaml; sip.count=2
  workload: op=all_to_all; kernel=generic_collective; devices=2; bytes=8192

attention_with_a_diagonal:
  tries: style.attention.separate topology.pe.handoff topology.pe.matrix.issue
  topology: small_gpu.yaml
  workload:
    op=attention; kernel=triton_attention; q_heads=1; head_dim=64; seq_q=512; seq_kv=512;
    causal=true; tile_m=128; tile_n=64; stages=2; warps=8

attention_in_turns:
  tries: topology.pe.handoff topology.pe.matrix.issue
  topology: small_gpu.yaml
  workload: op=attention; kernel=flash3; q_heads=1; head_dim=128; seq_q=128; seq_kv=1024

gemm_of_a_batch:
  tries:
    workload.broadcast_a workload.transpose workload.registers topology.pe.threads
    topology.cube.sizes style.book style.scratchpad style.registers.fragments
  topology: small_gpu.yaml
  workload:
    kernel=cuda_async; m=256; n=256; k=64; batch=4; tile_m=64; tile_n=64; tile_k=32; stages=2;
    warps=4

gemm_in_groups:
  tries: workload.groups style.loads.wrap style.limits.powers
  topology: small_gpu.yaml
  workload:
    kernel=generic_gemm_async; groups=[20, 70]; n=200; k=64; tile_m=48; tile_n=64; tile_k=32;
    stages=1; warps=4

gemm_with_two_blocks_a_pe:
  tries: style.book style.scratchpad style.registers style.stores topology.pe.scratchpad
  topology: small_gpu.yaml; pe.scratchpad.capacity=69 KiB; pe.registers=49152
  workload: m=1024; n=512; k=32; tile_m=128; tile_n=128; tile_k=32; stages=2; warps=4
  style: bookkeeping=2 KiB

gemm_with_fixups:
  tries: style.costs.fixup style.stores
  topology: small_gpu.yaml
  workload:
    kernel=cuda_tma; m=128; n=384; k=1024; tile_m=128; tile_n=128; tile_k=64; stages=3; warps=8;
    schedule=stream_k

gemm_of_a_family_split:
  tries: style.family
  topology: small_gpu.yaml
  workload: kernel=cublas; m=16; n=64; k=8192

gemm_of_padding:
  tries: topology.cache.padding
  topology: small_gpu.yaml; cache.bandwidth=50 GB/s; cache.padding_wait=2 us
  workload: m=70; n=1536; k=512; tile_m=128; tile_n=128; tile_k=64; stages=4; warps=8

atomics_on_few_lines:
  tries: topology.atomics
  topology: small_gpu.yaml; atomics.line_interval=500 ns
  workload: op=atomic_reduce; m=8; n=32; k=32; dtype=f32; tile_m=8; tile_n=32; warps=1

atomics_on_many_pages:
  tries: topology.atomics
  topology: small_gpu.yaml; atomics.bandwidth=100 GB/s; atomics.page_interval=600 ns
  workload: op=atomic_reduce; m=64; n=256; k=4; dtype=f32; tile_m=32; tile_n=32; warps=4

all_reduce_of_many_bytes:
  tries: style.collective.channels topology.sip
  topology: small_gpu.yaml; sip.count=6; sip.network=mesh; sip.switch_latency=1 us
  workload: op=all_reduce; devices=6; bytes=65536; algorithm=ring

gemm_in_two_launches:
  tries: style.schedule.separate
  topology: small_gpu.yaml
  workload:
    kernel=cuda_tma; m=896; n=640; k=256; tile_m=128; tile_n=128; tile_k=64; stages=3; warps=8;
    schedule=stream_k

gemm_in_a_short_ring:
  tries: topology.pe.handoff topology.cube.sizes
  topology: small_gpu.yaml
  workload: m=256; n=640; k=512; tile_m=64; tile_n=64; tile_k=16; stages=1; warps=4

gemm_with_large_results:
  tries: style.scratchpad
  topology: small_gpu.yaml; pe.scratchpad.capacity=69 KiB; pe.registers=
  workload:
    m=1024; n=512; k=16; tile_m=128; tile_n=128; tile_k=16; stages=2; warps=4
  style: bookkeeping=8 KiB

gemm_that_stages_a_whole_tile:
  tries: style.scratchpad
  topology: small_gpu.yaml; pe.scratchpad.capacity=40 KiB; pe.registers=
  workload:
    kernel=generic_gemm_async; m=1024; n=512; k=16; tile_m=128; tile_n=128; tile_k=16; stages=2;
    warps=4
  style: scratchpad.results=whole

gemm_of_few_threads:
  tries: topology.pe.threads
  topology: small_gpu.yaml; pe.threads=256
  workload:
    kernel=generic_gemm_async; m=512; n=256; k=16; tile_m=64; tile_n=64; tile_k=16; stages=2;
    warps=4

gemm_of_fragments:
  tries: style.registers.fragments
  topology: small_gpu.yaml; pe.registers=16384; pe.matrix.async=false
  workload:
    kernel=generic_gemm_async; m=256; n=256; k=128; tile_m=128; tile_n=64; tile_k=64; stages=2;
    warps=4
  style: registers.fragments=0.5

gemm_around_a_failed_router:
  tries: topology.network.failed
  topology: small_chiplet.yaml
  workload: kernel=generic_gemm; m=256; n=256; k=64; tile_m=64; tile_n=64; tile_k=32; stages=2; warps=4

gemm_of_serialised_wide_tiles:
  tries: style.matrix.serialised_tile_n
  topology: small_gpu.yaml
  workload:
    kernel=triton_pointer; m=128; n=64; k=256; tile_m=128; tile_n=64; tile_k=64; stages=4; warps=8

convolution:
  tries:
    topology.styles.conv2d workload.height workload.width workload.filters workload.stride
    workload.padding
  topology: small_gpu.yaml
  workload:
    op=conv2d; height=4; width=6; channels=32; filters=16; window=2; tile_m=32; tile_n=32;
    tile_k=32; stages=2; warps=4

convolution_of_square_images:
  tries: workload.side
  topology: small_gpu.yaml
  workload:
    op=conv2d; side=4; channels=32; filters=16; window=2; tile_m=32; tile_n=32;
    tile_k=32; stages=2; warps=4

experts:
  tries:
    topology.styles.experts workload.experts workload.top_k workload.routing workload.skew
    workload.ep style.experts style.loads.row_multiple
  topology: small_gpu.yaml
  workload:
    op=experts; m=200; k=64; n=32; experts=6; top_k=2; ep=2; routing=skewed; dtype=fp8;
    a_scale_k=32

experts_at_random:
  tries: workload.routing
  topology: small_gpu.yaml
  workload: op=experts; m=40; k=64; n=32; experts=6; top_k=2

a_serving_all_reduce:
  tries: style.collective.below_bytes
  topology: small_gpu.yaml; sip.count=4
  workload: op=all_reduce; kernel=serving_all_reduce; devices=4; bytes=8192
  style: collective.below_bytes=8 KiB

a_serving_all_reduce_of_many:
  tries: style.collective.most_devices
  topology: small_gpu.yaml; sip.count=4
  workload: op=all_reduce; kernel=serving_all_reduce; devices=4; bytes=8192
  style: collective.most_devices=3

all_to_all_by_flags:
  tries: style.collective.pair_ll_bytes
  topology: small_gpu.yaml; sip.count=2
  workload: op=all_to_all; kernel=nccl; devices=2; bytes=32768

delta_rule:
  tries:
    topology.styles.chunked_scan workload.v_heads workload.decay workload.delta workload.resumes
    workload.state_dtype
  topology: small_gpu.yaml
  workload:
    op=linear_attention; q_heads=1; v_heads=2; head_dim=32; seq_q=80; delta=true; tile_m=32;
    tile_n=32; stages=2; warps=4

mamba_prefill:
  tries: topology.styles.ssd_scan workload.state_dim
  topology: small_gpu.yaml
  workload: op=mamba2; q_heads=2; head_dim=32; state_dim=32; seq_q=80; tile_m=32; tile_n=32; warps=4

mamba_decoding:
  tries: topology.styles.state_update
  topology: small_gpu.yaml
  workload: op=mamba2; q_heads=2; head_dim=32; state_dim=32; seq_q=1; tile_n=32; warps=4

short_convolution:
  tries: topology.styles.conv1d
  topology: small_gpu.yaml
  workload: op=causal_conv1d; channels=64; seq_q=20; tile_m=8; tile_n=64; warps=4

sparse_indexer:
  tries: topology.styles.indexer workload.top_k workload.compression workload.block_size style.select
  topology: small_gpu.yaml
  workload:
    op=indexer; q_heads=16; head_dim=32; seq_q=2; seq_kv=300; top_k=16; tile_m=32; tile_n=64;
    stages=2; warps=4

sparse_attention:
  tries: topology.styles.sparse
  topology: small_gpu.yaml
  workload:
    op=sparse_attention; q_heads=16; kv_heads=1; head_dim=32; seq_q=2; seq_kv=300; top_k=64;
    tile_m=16; tile_n=32; stages=2; warps=4; partition=64

a_tile_program_of_narrow_rows:
  tries: topology.memory.part_line_cost
  topology: small_gpu.yaml; memory.bandwidth=x0.01
  workload: narrow_rows.tiles

a_tile_program_of_atomics_that_miss:
  tries: topology.atomics.miss_cost
  topology: small_gpu.yaml; memory.bandwidth=x0.01
  workload: cold_atomics.tiles
