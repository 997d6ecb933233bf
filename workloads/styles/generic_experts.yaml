format: 1
description: A layer of experts round two warp-specialised GEMMs, whose producer gathers the tokens
extends: generic_gemm
lowering: experts
fallback: triton_experts

schedule:
  allowed: [data_parallel, persistent]
