# A small PyTorch training on the CPU that stops at a target accuracy and logs as MLPerf does.
# See docs/benchmarks/ddp.md.
version: 1
name: ddp

defaults:
  PYTHON: python3
  TARGET_ACCURACY: 0.93
require:
  versions:
    torch:
      command: ["{env.PYTHON}", -c,
                "from importlib.metadata import version; print(version('torch'))"]
      at-least: 1.10

options:
  ranks: 2
command: ["{env.PYTHON}", "{spec_dir}/../../examples/time_to_train.py",
          --seed, "{seed}", --target, "{env.TARGET_ACCURACY}"]

trials: 5
seeds: 1
time-limit: 10m
score: {runs: 3}
metrics:
  throughput: {mlperf: tracked_stats.throughput, take: median, skip: 1, unit: samples/s}
  accuracy: {mlperf: eval_accuracy}
  epochs: {mlperf: eval_accuracy.epoch_num, better: lower}
