format: 1
extends: generic_gemm
description: cuBLAS on Hopper in tf32; a few tiles whose sides are powers of two
validated_dtypes: [tf32]
fallback: cublas_ampere

schedule:
  allowed: [persistent, data_parallel, split_k, stream_k]
stores:
  staging: own

costs:
  setup: {value: 4500 cycles, source: fit; by hand}
  epilogue: {value: 0 cycles, source: fit; by hand}
  convert: {value: 0.5, source: assumed from cublas}

# The tiles are those in the kernels' names. The names give no clusters and no numbers of parts, so
# those were picked with the timings in view.
candidates:
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: 4, warps: 8, cluster_n: 2}
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 6, warps: 4, cluster_m: 2}
  - {tile_m: 64, tile_n: 256, tile_k: 64, stages: 5, warps: 4}
  - {tile_m: 64, tile_n: 256, tile_k: 64, stages: 5, warps: 4, schedule: split_k, split_k: [2, 4]}
  - {tile_m: 64, tile_n: 128, tile_k: 64, stages: 8, warps: 4, cluster_m: 2}
  - {tile_m: 128, tile_n: 64, tile_k: 64, stages: 8, warps: 4, cluster_m: 2}
  - {tile_m: 64, tile_n: [128, 64], tile_k: 64, stages: 8, warps: 4, schedule: split_k, split_k: 4}
  - {tile_m: 64, tile_n: 64, tile_k: 64, stages: 8, warps: 4}
