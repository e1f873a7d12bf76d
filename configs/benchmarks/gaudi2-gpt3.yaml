# Intel's MLPerf v3.1 GPT-3 on Gaudi2 servers. See docs/benchmarks/gaudi2-gpt3.md.
version: 1
name: gaudi2-gpt3
organization: Intel-HabanaLabs

source: "{spec_dir}/gaudi2-servers.sh"
options:
  hostfile: "{env.HOSTS_FILE}"
  nnodes: "{env.SERVERS}"
  ssh-port: 3022
  nproc-per-node: 8
  pmi: none
trials: 3
clear-caches: true
time-limit: 12h
score: {benchmark: gpt3}

require:
  variables:
    CODE_DIR: the folder of pretrain_gpt.py
    HOSTS_FILE: the servers' addresses, one a line
    DATA_DIR: the preprocessed C4 data
    UNIVERSAL_CKPT_PATH: the starting checkpoint, in DeepSpeed's universal form
  paths: ["{env.CODE_DIR}/pretrain_gpt.py", "{env.DATA_DIR}/vocab.json",
          "{env.DATA_DIR}/merges.txt", "{env.UNIVERSAL_CKPT_PATH}"]
# The ranks must be a multiple of TP times PP. That multiple is the data-parallel size.
defaults:
  TP: 8
  PP: 8
  GLOBAL_BATCH: 1536
  MICRO_BATCH: 1
  EVAL_INTERVAL: 16
  GPT3_OPTIONS: ""

seeds: random
before:
  - - /bin/sh
    - -c
    - printf '%s\n' "$1" >"$0"
    - "{trial_dir}/ds_config.json"
    - >-
      {"train_batch_size": {env.GLOBAL_BATCH}, "train_micro_batch_size_per_gpu": {env.MICRO_BATCH},
      "steps_per_print": 1, "gradient_clipping": 1.0, "wall_clock_breakdown": false,
      "zero_optimization": {"stage": 0, "max_group_size": 1e9},
      "bf16": {"enabled": true, "accumulate_grads_via_hooks": true},
      "pipeline": {"pipe_partitioned": false, "grad_partitioned": false}}
command: [python, -u, "{env.CODE_DIR}/pretrain_gpt.py", --use_hpu, --distributed-backend=hccl,
          --seed, "{seed}", --tensor-model-parallel-size, "{env.TP}",
          --pipeline-model-parallel-size, "{env.PP}", --sequence-parallel, --DDP-impl, local,
          --num-layers, 96, --hidden-size, 12288, --num-attention-heads, 96,
          --seq-length, 2048, --max-position-embeddings, 2048, --init-method-std, 0.006,
          --attention-dropout, 0.0, --hidden-dropout, 0.0,
          --global-batch-size, "{env.GLOBAL_BATCH}", --micro-batch-size, "{env.MICRO_BATCH}",
          --optimizer, fusedadamw, --adam-beta1, 0.9, --adam-beta2, 0.95, --weight-decay, 0.1,
          --clip-grad, 1.0, --loss-scale, 1, --bf16,
          --lr, 2.0e-5, --min-lr, 2.0e-6, --lr-decay-style, cosine, --lr-decay-samples, 166809600,
          --lr-warmup-samples, 407040, --ext-lr-steps, 6144000, --train-samples, 84500000,
          --train-data-path, 0.5, "{env.DATA_DIR}/c4_en_6_c4_spm_text_document",
          0.5, "{env.DATA_DIR}/c4_en_7_c4_spm_text_document",
          --valid-data-path, 1.0, "{env.DATA_DIR}/c4_en_validation_c4_spm_text_document",
          --vocab-file, "{env.DATA_DIR}/vocab.json", --merge-file, "{env.DATA_DIR}/merges.txt",
          --split, "100,0,0", --eval-iters, -1, --eval-interval, "{env.EVAL_INTERVAL}",
          --eval-micro-batch-size, 8, --eval-loss-exit-value, 2.69, --exit-interval, 500,
          --load, "{env.UNIVERSAL_CKPT_PATH}", --universal-checkpoint, --no-load-rng,
          --checkpoint-activations, --checkpoint-activations-granularity=selective,
          --no-query-key-layer-scaling, --no-bias-gelu-fusion, --no-masked-softmax-fusion,
          --no-bias-dropout-fusion, --mask-tensor-adding, --fix-position-emb-redundant-alloc,
          --no-scaled-init, --no-seq-len-plus-one-tokens, --apply-layernorm-weight-plus-one,
          --do-layernorm-bias-weight-decay, --use-fused-sdpa, "true", --use-hpu-graphs, "false",
          --hpu-fp8-measure-interval, 16, --cache-fp8-weight, --cache-fp8-weight-fwd, "true",
          --log-interval, 1, --mllog-output-path, "{trial_dir}/mllog.txt",
          --tensorboard-dir, "{trial_dir}/tensorboard", --log-validation-ppl-to-tensorboard,
          --deepspeed, "--deepspeed_config={trial_dir}/ds_config.json", --zero-stage=0,
          --deepspeed-activation-checkpointing, "{words.GPT3_OPTIONS}"]
