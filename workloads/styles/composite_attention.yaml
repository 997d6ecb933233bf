format: 1
description: Flash attention for PEs with DMA engines and no register file; tiles suit the machine
lowering: attention
fallback: generic_attention_async

loads:
  method: tma
  producer_warps: 1
stores:
  method: tma
attention:
  longest_first: true
  ping_pong: true
  persistent: balanced

candidates:
  - {from_machine: true}
