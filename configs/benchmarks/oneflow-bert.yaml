# OneFlow's BERT-base pretraining on two nodes. See docs/benchmarks/oneflow-bert.md.
#
#   berth bench oneflow-bert.yaml --hosts a,b
version: 1
name: oneflow-bert

require:
  variables:
    BENCH_ROOT: the folder LanguageModeling/BERT of OneFlow-Benchmark
    DATA_ROOT: the folder of OFRecord parts
  paths: ["{env.BENCH_ROOT}/run_pretraining.py", "{env.DATA_ROOT}"]
  versions:
    oneflow: [python3, -c, "import oneflow; print(oneflow.__version__)"]
defaults:
  BSZ_PER_DEVICE: 32
  DATA_PART_NUM: 32

options:
  nnodes: 2
  nproc-per-node: 1  # A node's only rank gets all of its GPUs, and their cores.
  pmi: none
command: [python3, "{env.BENCH_ROOT}/run_pretraining.py",
          "--num_nodes={nodes}", "--gpu_num_per_node={gpus_per_node}",
          "--node_ips={addresses}", "--ctrl_port={port}",
          "--batch_size_per_device={env.BSZ_PER_DEVICE}", --learning_rate=1e-4, --use_fp16,
          --iter_num=140, --loss_print_every_n_iter=20,
          --seq_length=128, --max_predictions_per_seq=20, --max_position_embeddings=512,
          --num_hidden_layers=12, --num_attention_heads=12, --hidden_size_per_head=64,
          --type_vocab_size=2, --vocab_size=30522,
          --attention_probs_dropout_prob=0.1, --hidden_dropout_prob=0.1,
          "--data_dir={env.DATA_ROOT}", "--data_part_num={env.DATA_PART_NUM}",
          "--log_dir={trial_dir}/log", "--model_save_dir={trial_dir}/snapshots",
          --model_save_every_n_iter=10000, --save_last_snapshot=False]

trials: 5
time-limit: 30m
metrics:
  throughput: {pattern: 'throughput: ([0-9.]+)', skip: 1, take: mean, unit: samples/s}
