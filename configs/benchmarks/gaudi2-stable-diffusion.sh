#!/bin/bash
# gaudi2-stable-diffusion.sh NODES FOLDER: one rank's training, then its validation of each of the
# five checkpoints. FOLDER must be one that all servers share.
set -euo pipefail
nodes=$1 folder=$2
main=(python3 -u "$CODE_DIR/main.py" "lightning.trainer.num_nodes=$nodes")

"${main[@]}" lightning.trainer.max_steps=5000 lightning.trainer.val_check_interval=10000 \
  lightning.modelcheckpoint.params.every_n_train_steps=1000 \
  lightning.modelcheckpoint.params.save_last=False model.params.hpu_graph=True \
  "data.params.train.params.urls=$DATASET_PATH" \
  -m train -b "$MODEL_CONFIG" --ckpt "$BASE_CKPT" -l "$folder" -n trial \
  --autocast --warmup "$WARMUP_FILE" --async_checkpoint

# Rank 0 may still be writing a checkpoint when the others get here.
checkpoint() {
  for _ in $(seq 600); do
    compgen -G "$folder/*/checkpoints/epoch=000000-step=00000${1}000.ckpt" && return
    sleep 1
  done
  echo "there is no checkpoint of step ${1}000 under $folder. Do all servers share it?" >&2
  return 1
}

for round in 1 2 3 4 5; do
  path=$(checkpoint $round)
  "${main[@]}" model.params.load_unet=True \
    "data.params.validation.params.annotations_file=$ANNOTATION_FILE" \
    "model.params.validation_config.fid.gt_path=$FID_GT_PATH" \
    -m validate -b "$MODEL_CONFIG" --ckpt "$path" \
    --current_validation_iter $round --validation_iters 5
done
