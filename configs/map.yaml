# A placement by hand, for `--map map.yaml`: two sockets of 16 cores, whose second threads are CPUs
# 32-63, with two GPUs on each. berth checks it against the machine.
# `berth plan --format json > map.json` writes a map of the machine that you are on.
version: 1
ranks:              # in the order of LOCAL_RANK
  - cpus: 0-7,32-39
    mems: 0         # optional: the NUMA nodes of the CPUs
    mem-policy: bind  # optional: what --mem says
    gpus: 0         # optional: positions among the visible GPUs, or PCI addresses
  - {cpus: "8-15,40-47", gpus: 1}
  - {cpus: "16-23,48-55", gpus: 2}
  - {cpus: "24-31,56-63", gpus: 3}
