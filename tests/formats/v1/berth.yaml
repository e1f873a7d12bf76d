version: 1
nproc-per-node: 2
scope: local
smt: off
mem: bind
cpus: [0-6, 8-14]
cores-per-rank: 2
reserve-cores: 1
gpus-per-node: 2
gpus-per-rank: 1
isolate-gpus: on
nic: nearest
omp-threads: 3
bind: on
strict: off
ssh-port: 2222
remote-shell: ssh -x
remote-berth: /opt/berth/bin/berth
send-self: off
host-timeout: 1m
master-port: 0
pmi: none
srun-args: --qos=high
lease: off
wait: off
grace: 10s
timeout: 2h
stall-timeout: 30m
max-restarts: 2
tag-output: on
timestamp-output: off
output-ranks: 1
merge-stderr: on
log-dir: logs
log-level: warning
gpu-types:
  - {name: tenstorrent, vendor: 1e52, classes: [1200], variable: TT_VISIBLE_DEVICES}
  - {vendor: 10de, devices: [128b], ignore: true}
