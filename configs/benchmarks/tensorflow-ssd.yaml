# NVIDIA's TensorFlow SSD320 on 1, 4 or 8 GPUs. See docs/benchmarks/tensorflow-ssd.md.
#
#   berth bench tensorflow-ssd.yaml -x GPUS=4 --results results/ssd-4
version: 1
name: tensorflow-ssd

defaults:
  GPUS: 8
  SSD_ROOT: /workdir/models/research
  PIPELINE_CONFIG: "{env.SSD_ROOT}/configs/ssd320_bench.config"
  SSD_OPTIONS: --amp
  NCCL_DEBUG: INFO
require:
  paths: ["{env.SSD_ROOT}/object_detection/model_main.py", "{env.PIPELINE_CONFIG}"]
env:
  OMPI_MCA_pml: ob1
  OMPI_MCA_btl: ^openib
  TF_ENABLE_CUBLAS_TENSOR_OP_MATH_FP32: 0
  TF_ENABLE_CUDNN_TENSOR_OP_MATH_FP32: 0
  TF_ENABLE_CUDNN_RNN_TENSOR_OP_MATH_FP32: 0

options:
  nproc-per-node: "{env.GPUS}"
  pmi: pmix
directory: "{env.SSD_ROOT}"
command: ["{spec_dir}/ompi-variables.sh", python, -u, object_detection/model_main.py,
          "--pipeline_config_path={env.PIPELINE_CONFIG}", "--model_dir={trial_dir}/model",
          "--raport_file={trial_dir}/dllogger.json", "{words.SSD_OPTIONS}"]
collect: [dllogger.json]

trials: 3
time-limit: 1h
metrics:
  throughput: {dllogger: train_throughput, unit: images/s}
