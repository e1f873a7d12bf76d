version: 1
drift: report
interval: 0.2s
drop-caches-group: 0
textfile: /var/lib/node-exporter/berth.prom
confine: /sys/fs/cgroup/berth
adopt: dry-run
rules:
  - {unit: triton*.service, move-pages: true}
  - {cgroup: /serving/*}
  - {user: 0, command: "*vllm serve*", gpus: [1]}
