# NVIDIA's MLPerf v0.7 GNMT, in its container under Slurm. See docs/benchmarks/nvidia-gnmt.md.
version: 1
name: gnmt
organization: nvidia

require:
  variables:
    CONFIG: the submission's config_<system>.sh
    CONT: the container's image, as a .sif file
    DATADIR: the WMT16 English-German data
    PREPROC_DATADIR: the preprocessed data, with a folder for each MAX_SEQ_LEN
  paths: ["{env.CONT}", "{env.DATADIR}", "{env.PREPROC_DATADIR}/{env.MAX_SEQ_LEN}/training.bin"]
  versions:
    apptainer: [apptainer, --version]
    torch: {command: [python, -c, "import torch; print(torch.__version__)"], container: true}
source: "{env.CONFIG}"

options:
  nnodes: "{env.DGXNNODES}"
  nproc-per-node: "{env.DGXNGPU}"
  pmi: none
trials: "{env.NEXP}"
clear-caches: "{env.CLEAR_CACHES}"
time-limit: "{env.WALLTIME}"
score: {benchmark: gnmt}
metrics:
  accuracy: {mlperf: eval_accuracy}

# For what the config leaves unset.
defaults:
  NEXP: 10
  CLEAR_CACHES: 1
  NCCL_DEBUG: WARN
  LR: 2.0e-3
  TRAIN_BATCH_SIZE: 128
  TEST_BATCH_SIZE: 128
  WARMUP_STEPS: 200
  REMAIN_STEPS: 10336
  DECAY_INTERVAL: 1296
  TARGET: 24.0
  MAX_SEQ_LEN: 75
  NUMEPOCHS: 8
  MATH: fp16
  DIST_OPTS: ""
  EXTRA_OPTS: ""

# The program opens a log beside its sources, so the image must take writes.
container: [apptainer, exec, --nv, --writable-tmpfs, --pwd, /workspace/rnn_translator,
            --bind, "{env.DATADIR}:/data", --bind, "{env.PREPROC_DATADIR}:/preproc_data",
            --bind, "{trial_dir}:/workspace/rnn_translator/results", "{env.CONT}"]
command: [python, -u, train.py, --save, gnmt_wmt16, --seed, "{seed}",
          --dataset-dir, /data, --preproc-data-dir, "/preproc_data/{env.MAX_SEQ_LEN}",
          --target-bleu, "{env.TARGET}", --epochs, "{env.NUMEPOCHS}", --math, "{env.MATH}",
          --max-length-train, "{env.MAX_SEQ_LEN}", --print-freq, 10,
          --train-batch-size, "{env.TRAIN_BATCH_SIZE}", --test-batch-size, "{env.TEST_BATCH_SIZE}",
          --optimizer, FusedAdam, --lr, "{env.LR}", --warmup-steps, "{env.WARMUP_STEPS}",
          --remain-steps, "{env.REMAIN_STEPS}", --decay-interval, "{env.DECAY_INTERVAL}",
          "{words.DIST_OPTS}", "{words.EXTRA_OPTS}"]
seeds: random
