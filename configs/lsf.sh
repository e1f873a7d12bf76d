#!/bin/bash
#BSUB -n 16
#BSUB -R "span[ptile=8]"
#BSUB -gpu "num=8"
#
# bsub < lsf.sh
#
# berth finds the hosts in LSB_MCPU_HOSTS, reaches them by blaunch, and starts a rank for each slot.
berth run --tag-output -- python3 train.py
