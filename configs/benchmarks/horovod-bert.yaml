# TensorFlow BERT-large on SQuAD, with Horovod on 8 Gaudi cards.
# See docs/benchmarks/horovod-bert.md.
version: 1
name: horovod-bert

require:
  variables:
    MODEL_ROOT: a checkout of Habana's Model-References
    BERT_DIR: the pretrained model, with vocab.txt and bert_config.json
    SQUAD_DIR: the folder of train-v1.1.json and dev-v1.1.json
  paths: ["{env.MODEL_ROOT}/TensorFlow/nlp/bert/bf16_config/bert.json",
          "{env.BERT_DIR}/vocab.txt", "{env.BERT_DIR}/bert_config.json",
          "{env.SQUAD_DIR}/train-v1.1.json", "{env.SQUAD_DIR}/dev-v1.1.json"]
defaults:
  BATCH_SIZE: 24
  EPOCHS: 2
  LEARNING_RATE: 2e-5
  PYTHONPATH: /usr/lib/habanalabs
env:
  PYTHONPATH: "{env.MODEL_ROOT}:{env.PYTHONPATH}"
  TF_BF16_CONVERSION: "{env.MODEL_ROOT}/TensorFlow/nlp/bert/bf16_config/bert.json"

options:
  nproc-per-node: 8
  cores-per-rank: 6
  pmi: pmix
  tag-output: true
command: ["{spec_dir}/ompi-variables.sh",
          python3, "{env.MODEL_ROOT}/TensorFlow/nlp/bert/run_squad.py",
          "--vocab_file={env.BERT_DIR}/vocab.txt",
          "--bert_config_file={env.BERT_DIR}/bert_config.json",
          "--init_checkpoint={env.BERT_DIR}/bert_model.ckpt",
          --do_train=True, "--train_file={env.SQUAD_DIR}/train-v1.1.json",
          --do_predict=True, --do_eval=True, "--predict_file={env.SQUAD_DIR}/dev-v1.1.json",
          "--train_batch_size={env.BATCH_SIZE}", "--num_train_epochs={env.EPOCHS}",
          "--learning_rate={env.LEARNING_RATE}", --max_seq_length=384, --doc_stride=128,
          "--output_dir={trial_dir}", --use_horovod=true, --enable_scoped_allocator=False]

trials: 3
time-limit: 2h
metrics:
  # Each rank logs the rate of its own card.
  rank0_throughput:
    {pattern: '^\[ *0\].*examples/sec: ([0-9.]+)', skip: 1, take: median, unit: examples/s}
