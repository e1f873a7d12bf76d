#!/bin/bash
#PBS -l select=2:ngpus=8
#
# qsub pbs.sh
#
# berth finds the hosts in PBS_NODEFILE, reaches them by ssh, and starts a rank for each GPU. With
# mpiprocs=N in the select line, it starts N on each host.
cd "$PBS_O_WORKDIR" || exit
berth run --tag-output -- python3 train.py
