# Intel's MLPerf v3.1 BERT on Gaudi2 servers. See docs/benchmarks/gaudi2-bert.md.
version: 1
name: gaudi2-bert
organization: Intel-HabanaLabs

source: ["{spec_dir}/gaudi2-servers.sh", "{spec_dir}/gaudi2-bert.sh"]
options:
  hostfile: "{env.HOSTS_FILE}"
  nnodes: "{env.SERVERS}"
  ssh-port: 3022
  nproc-per-node: 8
  pmi: pmix
trials: 10
clear-caches: true
time-limit: 1h
score: {benchmark: bert}

require:
  variables:
    CODE_DIR: the folder of run_pretraining.py
    DATA_ROOT: the folder of packed_data_500_pt, phase1 and hdf5
  paths: ["{env.CODE_DIR}/run_pretraining.py", "{env.DATA_ROOT}/packed_data_500_pt",
          "{env.DATA_ROOT}/phase1/model.ckpt-28252.pt", "{env.DATA_ROOT}/hdf5/eval_varlength"]
defaults:
  HOSTS_FILE: ""
env:
  PT_HPU_AUTOCAST_LOWER_PRECISION_OPS_LIST: "{env.CODE_DIR}/ops_bf16_bert_pt.txt"
  PT_HPU_AUTOCAST_FP32_OPS_LIST: "{env.CODE_DIR}/ops_fp32_bert_pt.txt"

before:
  - [mkdir, -p, "{trial_dir}/checkpoints", "{trial_dir}/tensorboard"]
command: ["{spec_dir}/ompi-variables.sh", python3, "{env.CODE_DIR}/run_pretraining.py",
          --do_train, --do_eval, --phase2, --use_habana, --use_fused_lamb, --use_autocast, "true",
          --config_file, "{env.CODE_DIR}/bert_config.json",
          --input_dir, "{env.DATA_ROOT}/packed_data_500_pt", --enable_packed_data_mode, "true",
          --init_checkpoint, "{env.DATA_ROOT}/phase1/model.ckpt-28252.pt",
          --eval_dir, "{env.DATA_ROOT}/hdf5/eval_varlength/",
          --output_dir, "{trial_dir}/checkpoints", --checkpoint_filter, model,
          --json-summary, "{trial_dir}/dllogger.json", --tensorboard_dir, "{trial_dir}/tensorboard",
          --max_seq_length, 512, --max_predictions_per_seq, 76, --warmup_proportion, 0,
          --log_freq, 20, --train_batch_size, "{env.TOTAL_BATCH_SIZE}",
          --gradient_accumulation_steps, "{env.NUM_ACCUM_STEPS}", --max_steps, "{env.TRAIN_STEPS}",
          --learning_rate, "{env.LEARNING_RATE}", --lamb_weight_decay, "{env.LAMB_WEIGHT_DECAY}",
          --lamb_beta_1, "{env.LAMB_BETA_1}", --lamb_beta_2, "{env.LAMB_BETA_2}",
          --num_steps_per_checkpoint, "{env.SAVE_CHECKPOINTS_STEPS}",
          --eval_batch_size, "{env.EVAL_BATCH_SIZE}", --num_eval_examples, 10000,
          --num_eval_workers, "{env.NUM_DIST_EVAL_WORKERS}",
          --samples_between_eval, "{env.SAMPLES_BETWEEN_EVAL}",
          --distribution_strategy, "{words.DISTRIBUTION}"]
