#!/bin/bash
#$ -S /bin/bash
#$ -cwd
#$ -V
#
# qsub -pe ENVIRONMENT 16 grid-engine.sh python3 train.py
#
# berth finds the hosts in PE_HOSTFILE, reaches them by qrsh -inherit, and starts a rank for each
# slot. The parallel environment needs "control_slaves TRUE".
berth run --tag-output -- "$@"
