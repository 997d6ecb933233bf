format: 1
description: A layer of Qwen3-30B-A3B's experts for 512 tokens, under skewed routing
op: experts
m: 512
k: 2048
n: 768
experts: 128
top_k: 8
routing: skewed
dtype: bf16
