# Defaults of berth for every user of this machine. As it comes, this file changes none.
# `man berth.yaml` lists the keys, and /usr/share/berth/configs/berth.yaml is an example.
version: 1
