#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#
# IMAGE=pytorch.sqsh sbatch pyxis.sbatch python3 train.py
#
# Pyxis makes the container before the task starts, so berth runs inside it. The berth of the
# portable tarball (docs/install.md) runs in any image with glibc 2.28. The RANK and WORLD_SIZE that
# enroot's hooks set do no harm: berth overwrites them.
srun --cpus-per-task=$((SLURM_CPUS_ON_NODE / SLURM_NTASKS_PER_NODE)) --kill-on-bad-exit \
  --container-image="$IMAGE" --container-workdir="$PWD" \
  --container-mounts="$PWD:$PWD,$(command -v berth):/usr/local/bin/berth:ro" \
  berth exec -- "$@"
