# Intel's MLPerf v3.1 ResNet-50 on Gaudi2 servers. See docs/benchmarks/gaudi2-resnet.md.
version: 1
name: gaudi2-resnet
organization: Intel-HabanaLabs

source: "{spec_dir}/gaudi2-servers.sh"
options:
  hostfile: "{env.HOSTS_FILE}"
  nnodes: "{env.SERVERS}"
  ssh-port: 3022
  nproc-per-node: 8
  pmi: pmix
trials: 5
clear-caches: true
time-limit: 1h
score: {benchmark: resnet}

require:
  variables:
    CODE_DIR: the folder of train.py
    DATA_DIR: ImageNet, with its folders train and val
  paths: ["{env.CODE_DIR}/train.py", "{env.DATA_DIR}/train", "{env.DATA_DIR}/val"]
# The hyperparameters are those for one server.
defaults:
  HOSTS_FILE: ""
  BATCH_SIZE: 256
  TRAIN_EPOCHS: 35
  LARS_DECAY_EPOCHS: 36
  WARMUP_EPOCHS: 3
  BASE_LEARNING_RATE: 9
  END_LEARNING_RATE: 0.0001
  WEIGHT_DECAY: 0.00005
  LR_MOMENTUM: 0.9
  LABEL_SMOOTH: 0.1
  STOP_THRESHOLD: 0.759
  EVAL_OFFSET_EPOCHS: 3
  EPOCHS_BETWEEN_EVALS: 4
  DISPLAY_STEPS: 1000
  RESNET_OPTIONS: ""
  PT_HPU_LAZY_MODE: 1  # Some versions of train.py stop if it is unset.
env:
  HABANA_PROFILE: 0
  PT_HPU_AUTOCAST_LOWER_PRECISION_OPS_LIST: "{env.CODE_DIR}/ops_bf16_Resnet.txt"
  PT_HPU_AUTOCAST_FP32_OPS_LIST: "{env.CODE_DIR}/ops_fp32_Resnet.txt"

command: ["{spec_dir}/ompi-variables.sh", python3, "{env.CODE_DIR}/train.py",
          --model, resnet50, --device, hpu, --use_autocast, --channels-last, "False",
          --data-path, "{env.DATA_DIR}", --dl-worker-type, HABANA, --workers, 8,
          --dl-time-exclude, "False", --output-dir, "{trial_dir}", --log-dir, "{trial_dir}",
          --print-freq, "{env.DISPLAY_STEPS}",
          --batch-size, "{env.BATCH_SIZE}", --epochs, "{env.TRAIN_EPOCHS}",
          --lars_decay_epochs, "{env.LARS_DECAY_EPOCHS}", --warmup_epochs, "{env.WARMUP_EPOCHS}",
          --base_learning_rate, "{env.BASE_LEARNING_RATE}",
          --end_learning_rate, "{env.END_LEARNING_RATE}", --weight-decay, "{env.WEIGHT_DECAY}",
          --momentum, "{env.LR_MOMENTUM}", --label-smoothing, "{env.LABEL_SMOOTH}",
          --target_accuracy, "{env.STOP_THRESHOLD}",
          --eval_offset_epochs, "{env.EVAL_OFFSET_EPOCHS}",
          --epochs_between_evals, "{env.EPOCHS_BETWEEN_EVALS}", "{words.RESNET_OPTIONS}"]
