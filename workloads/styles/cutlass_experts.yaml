format: 1
description: The experts of TensorRT-LLM and FlashInfer; tokens are copied into order for TMA
extends: generic_gemm
lowering: experts
validated_dtypes: [bf16, fp8]
fallback: triton_experts

experts:
  gathers: false
  sort: [parallel, parallel]
  setup: {value: 2000 cycles, source: fit; by hand}
  scaling: {value: 200, source: fit; by hand}
schedule:
  allowed: [persistent, data_parallel]
matrix:
  accumulator_stages: 2
stores:
  staging: own
  staging_per_warp: 2 KiB

costs:
  step: {value: 144 cycles, source: assumed from cublas}

candidates:
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 5, warps: 8}
  - {tile_m: [64, 32, 16], tile_n: 128, tile_k: 64, stages: 7, warps: 4}
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: 4, warps: 8, tune_only: true}
  - {tile_m: [64, 32, 16], tile_n: [256, 64], tile_k: 64, stages: 4, warps: 4, tune_only: true}
