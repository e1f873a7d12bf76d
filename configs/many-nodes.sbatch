#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --exclusive
#
# sbatch --nodes=64 many-nodes.sbatch python3 train.py
#
# The script needs no MASTER_ADDR, no scontrol and no table of cores. berth shares out the step's
# CPUs, so the step should have them all: srun does not always inherit that from sbatch.
# `berth run -- "$@"` works that out itself, and adds restarts and whole lines of output.
srun --cpus-per-task=$((SLURM_CPUS_ON_NODE / SLURM_NTASKS_PER_NODE)) --kill-on-bad-exit \
  berth exec -- "$@"
