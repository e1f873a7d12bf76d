# NVIDIA's MLPerf v0.7 Transformer, in its container under Slurm.
# See docs/benchmarks/nvidia-transformer.md.
version: 1
name: transformer
organization: nvidia

require:
  variables:
    CONFIG: the submission's config_<system>.sh
    CONT: the container's image, as a .sif file
    DATADIR: the preprocessed WMT14 English-German data
  paths: ["{env.CONT}", "{env.DATADIR}"]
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
score: {benchmark: transformer}
metrics:
  accuracy: {mlperf: eval_accuracy}

# For what the config leaves unset.
defaults:
  NEXP: 10
  CLEAR_CACHES: 1
  MAX_TOKENS: 5120
  NUMEPOCHS: 30
  EXTRA_PARAMS: ""

# The program opens a log and makes a folder beside its sources, so the image must take writes.
container: [apptainer, exec, --nv, --writable-tmpfs, --pwd, /workspace/translation,
            --bind, "{env.DATADIR}:/data", --bind, "{trial_dir}:/results", "{env.CONT}"]
command: [python, -u, train.py, /data, --seed, "{seed}",
          --arch, transformer_wmt_en_de_big_t2t, --share-all-embeddings,
          --optimizer, adam, --adam-betas, "(0.9, 0.997)", --adam-eps, 1e-9, --clip-norm, 0.0,
          --lr-scheduler, inverse_sqrt, --warmup-init-lr, 0.0,
          --warmup-updates, "{env.WARMUP_UPDATES}", --lr, "{env.LEARNING_RATE}", --min-lr, 0.0,
          --dropout, 0.1, --weight-decay, 0.0,
          --criterion, label_smoothed_cross_entropy, --label-smoothing, 0.1,
          --max-tokens, "{env.MAX_TOKENS}", --max-epoch, "{env.NUMEPOCHS}", --target-bleu, 25.0,
          --ignore-case, --no-save, --update-freq, 1, --fp16, --seq-len-multiple, 2,
          --source_lang, en, --target_lang, de, --bucket_growth_factor, 1.035,
          --batching_scheme, v0p5_better, --batch_multiple_strategy, dynamic, --fast-xentropy,
          --max-len-a, 1, --max-len-b, 50, --lenpen, 0.6, --no-progress-bar,
          --dataloader-num-workers, 2, --enable-dataloader-pin-memory,
          --multihead-attn-impl, fast_with_lyrnrm_and_dropoutadd,
          --distributed-init-method, "env://", "{words.EXTRA_PARAMS}"]
seeds: random
