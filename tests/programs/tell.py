"""Writes a line to each stream, and its arguments and variables to seen/. Once all ranks have, it
exits 3 for "fail", and for "raise" it raises under PyTorch's @record."""

import json
import os
import sys

sys.stdout.write(f"out of {os.environ['LOCAL_RANK']}\n")
sys.stderr.write(f"err of {os.environ['LOCAL_RANK']}\n")
rank = os.environ["RANK"]
os.makedirs("seen", exist_ok=True)
with open(f"new{rank}", "w") as file:
    json.dump({"arguments": sys.argv, "variables": dict(os.environ)}, file)
os.replace(f"new{rank}", f"seen/{rank}")

while len(os.listdir("seen")) < int(os.environ["WORLD_SIZE"]):
    os.sched_yield()
if "fail" in sys.argv:
    sys.exit(3)
if "raise" in sys.argv:
    from torch.distributed.elastic.multiprocessing.errors import record

    record(lambda: 1 / 0)()
