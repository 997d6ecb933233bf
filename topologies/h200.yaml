format: 1
extends: h100
description: NVIDIA H200 SXM, 141 GB HBM3e; an H100 with more cache and faster memory
gpu_names: [NVIDIA H200]

cache:
  capacity: {value: 60 MiB, source: read from the device}

memory:
  capacity: {value: 141 GiB, source: datasheet}
  bandwidth: {value: 4.8 TB/s, source: datasheet}
