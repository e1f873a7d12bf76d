"""A training that saves a checkpoint at each step, and goes on from it. Its weights depend only on
the number of ranks and of steps. A file hang<RANK> makes that rank hang, once."""

import hashlib
import os
import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, attempt = dist.get_rank(), os.environ["TORCHELASTIC_RESTART_COUNT"]
torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
first = 0
if os.path.exists("checkpoint"):
    first, weights, momentum = torch.load("checkpoint")
    model.load_state_dict(weights)
    optimizer.load_state_dict(momentum)
dist.barrier()
print("attempt", attempt, "rank", rank, "on", os.uname().nodename, "pid", os.getpid(), flush=True)

for step in range(first, int(sys.argv[1])):
    if os.path.exists(f"hang{rank}"):
        os.remove(f"hang{rank}")
        time.sleep(600)
    batch = torch.randn(4, 8, generator=torch.Generator().manual_seed(step * 100 + rank))
    optimizer.zero_grad()
    (model(batch) - batch.sum(1, keepdim=True)).square().mean().backward()
    for weight in model.parameters():
        dist.all_reduce(weight.grad)
    optimizer.step()
    if rank == 0:
        torch.save((step + 1, model.state_dict(), optimizer.state_dict()), "checkpoint.new")
        os.replace("checkpoint.new", "checkpoint")
        print("step", step, flush=True)
    if os.path.exists("slow"):
        time.sleep(0.25)
if rank == 0:
    print("weights", hashlib.sha256(repr(model.weight.tolist()).encode()).hexdigest())
