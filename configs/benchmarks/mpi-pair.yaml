# MPI's bandwidth and latency between two nodes. See docs/benchmarks/mpi-pair.md.
#
#   berth bench mpi-pair.yaml --each pair --hosts node[1-64]
version: 1
name: mpi-pair

defaults:
  NETPIPE: NPopenmpi
  LARGEST: 4194304  # In bytes.
  REPEATS: 100
options:
  nproc-per-node: 1
command: ["{env.NETPIPE}", -p, 0, -n, "{env.REPEATS}", -u, "{env.LARGEST}", -o, /dev/null]

trials: 3
time-limit: 10m
metrics:
  bandwidth: {pattern: '--> +(\S+) Mbps', take: max, unit: Mbit/s}
  latency: {pattern: 'Mbps in +(\S+) usec', take: min, unit: us}
