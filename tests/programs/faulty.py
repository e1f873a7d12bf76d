"""A PyTorch job in which one rank has a fault: faulty.py FAULT RANK. It prints until then."""

import ctypes
import os
import signal
import sys
import threading
import time

fault, odd = sys.argv[1], int(sys.argv[2])
started = threading.Event()


def chatter():
    """However long PyTorch takes to start, that is no stall."""
    while not started.wait(0.5):
        print("starting", flush=True)


def wait_for_data():
    time.sleep(600)


def go_wrong():
    if fault == "raise":
        raise ValueError("the shard is damaged")
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "oom":
        open(os.environ["SMALL_CGROUP"], "w").write("0\n")
        print(len([b"x" * (1 << 24) for _ in range(64)]))
    if fault in ("python-hang", "all-wait"):
        wait_for_data()
    if fault == "c-hang":
        ctypes.PyDLL(None).pause()
    if fault == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)


starting = threading.Thread(target=chatter)
starting.start()
import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

dist.init_process_group("gloo")
started.set()
starting.join()
rank = dist.get_rank()
print("pid", rank, os.getpid(), "ready", flush=True)
try:
    for step in range(10**9 if fault in ("intruder", "healthy") else 9):
        if step == 5 and (rank == odd or fault == "all-wait"):
            go_wrong()
        torch.ones(200, 200) @ torch.ones(200, 200)
        dist.all_reduce(torch.ones(1))
finally:
    # As a training does that closes its group, and is then slow to exit.
    dist.destroy_process_group()
    time.sleep(2 if rank == odd else 0)
