# nccl-tests' all-reduce, with a rank for each GPU. See docs/benchmarks/nccl-all-reduce.md.
#
#   berth bench nccl-all-reduce.yaml --each pair --hosts node[1-64]
version: 1
name: nccl-all-reduce

require:
  variables:
    NCCL_TESTS: the folder of all_reduce_perf, built with MPI=1
  paths: ["{env.NCCL_TESTS}/all_reduce_perf"]
defaults:
  SIZE: 1G
command: ["{env.NCCL_TESTS}/all_reduce_perf", -b, "{env.SIZE}", -e, "{env.SIZE}", -g, 1, -n, 50]
success: 'Out of bounds values : 0 OK'

trials: 3
time-limit: 10m
metrics:
  bus_bandwidth: {pattern: 'Avg bus bandwidth *: (\S+)', unit: GB/s}
