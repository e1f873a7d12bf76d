# How fast a node copies memory. See docs/benchmarks/memory-bandwidth.md.
#
#   berth bench memory-bandwidth.yaml --each node --hosts node[1-64]
version: 1
name: memory-bandwidth

defaults:
  MEBIBYTES: 1024  # Each rank has two arrays of this size, which must be far larger than the caches.
command: [mbw, -q, -t0, -n, 10, "{env.MEBIBYTES}"]

trials: 3
time-limit: 10m
metrics:
  copy: {pattern: '^AVG.*Copy: (\S+)', across-ranks: sum, unit: MiB/s}
