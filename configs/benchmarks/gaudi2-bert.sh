# shellcheck shell=bash disable=SC2034
# Sourced by gaudi2-bert.yaml: the submission's hyperparameters for each number of servers.
# A variable that is set already is kept.
fast='fastddp --allreduce_dtype bf16 --use_hpu_graph true'
buffered='gradientbuffer --allreduce_dtype fp32'
case $SERVERS in
  #       batch accumulation steps rate beta1 beta2 decay checkpoint eval-batch eval-workers
  1) row=(56 2 6700 0.000425 0.9 0.999 0.01 335 125 8 "$fast") ;;
  2) row=(192 8 1140 0.002 0.71 0.998 0.01 57 125 16 "$buffered") ;;
  4) row=(96 4 1140 0.002 0.71 0.998 0.01 57 100 25 "$buffered") ;;
  8) row=(48 2 1140 0.0021 0.625 0.8675 0.0075 57 100 50 "$fast") ;;
  *)
    echo "BERT has hyperparameters for 1, 2, 4 or 8 servers, and not for $SERVERS." >&2
    return 1
    ;;
esac
: "${TOTAL_BATCH_SIZE:=${row[0]}}" "${NUM_ACCUM_STEPS:=${row[1]}}" "${TRAIN_STEPS:=${row[2]}}"
: "${LEARNING_RATE:=${row[3]}}" "${LAMB_BETA_1:=${row[4]}}" "${LAMB_BETA_2:=${row[5]}}"
: "${LAMB_WEIGHT_DECAY:=${row[6]}}" "${SAVE_CHECKPOINTS_STEPS:=${row[7]}}"
: "${EVAL_BATCH_SIZE:=${row[8]}}" "${NUM_DIST_EVAL_WORKERS:=${row[9]}}"
: "${DISTRIBUTION:=${row[10]}}"
SAMPLES_BETWEEN_EVAL=$((TOTAL_BATCH_SIZE * SERVERS * 8 * SAVE_CHECKPOINTS_STEPS))
if [[ $DISTRIBUTION == "$buffered" ]]; then PT_HPU_LAZY_ACC_PAR_MODE=0; fi
unset fast buffered row
