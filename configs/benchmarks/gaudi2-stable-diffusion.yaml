# Intel's MLPerf v3.1 Stable Diffusion on Gaudi2 servers.
# See docs/benchmarks/gaudi2-stable-diffusion.md.
version: 1
name: gaudi2-stable-diffusion
organization: Intel-HabanaLabs

source: "{spec_dir}/gaudi2-servers.sh"
options:
  hostfile: "{env.HOSTS_FILE}"
  nnodes: "{env.SERVERS}"
  ssh-port: 3022
  nproc-per-node: 8
  pmi: none
trials: 10
clear-caches: true
time-limit: 3h
score: {benchmark: stable_diffusion}

require:
  variables:
    CODE_DIR: the folder of main.py
    DATASET_PATH: the training shards, as a pattern for WebDataset
    BASE_CKPT: the starting checkpoint
    WARMUP_FILE: the synthetic shard for the warm-up
    ANNOTATION_FILE: the COCO prompts for the validation
    FID_GT_PATH: the reference statistics for FID
  paths: ["{env.CODE_DIR}/main.py", "{env.MODEL_CONFIG}", "{env.BASE_CKPT}", "{env.WARMUP_FILE}",
          "{env.ANNOTATION_FILE}", "{env.FID_GT_PATH}"]
defaults:
  HOSTS_FILE: ""
  MODEL_CONFIG: "{env.CODE_DIR}/configs/train_08x08x08.yaml"  # For 8 servers.
  PYTHONPATH: /usr/lib/habanalabs
env:
  PYTHONPATH: "{env.CODE_DIR}:{env.PYTHONPATH}"
  PT_HPU_POOL_MEM_ACQUIRE_PERC: 99
  PT_ENABLE_INT64_SUPPORT: "true"

directory: "{env.CODE_DIR}"
command: ["{spec_dir}/gaudi2-stable-diffusion.sh", "{nodes}", "{trial_dir}"]
