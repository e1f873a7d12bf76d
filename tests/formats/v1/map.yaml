version: 1
ranks:
  - local-rank: 1
    cpus: [6-7, 14]
    gpus: ["0000:02:00.0"]
  - {local-rank: 0, cpus: "0-1,8", mems: 0-1, mem-policy: interleave, gpus: 0}
