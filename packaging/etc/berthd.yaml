# The config of berthd. As it comes, this file changes no default.
# `man berthd.yaml` lists the keys, and /usr/share/berth/configs/berthd.yaml is an example.
# Check it with `berthd --check-config`, and apply it with `systemctl reload berthd`.
version: 1
