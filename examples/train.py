"""A small DistributedDataParallel training on the CPU: berth run -n 2 -- python3 train.py"""

import argparse
import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--local_rank", type=int, help="bind_launch passes this")
    steps = parser.parse_args().steps

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    cpus = ",".join(str(cpu) for cpu in sorted(os.sched_getaffinity(0)))
    print(f"rank {rank} of {size} runs on CPUs {cpus}")

    torch.manual_seed(0)
    truth = torch.randn(16, 1)
    layers = [torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)]
    model = DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)

    torch.manual_seed(1 + rank)  # Each rank sees its own data.
    for step in range(steps + 1):
        inputs = torch.randn(64, 16)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs @ truth)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            total = loss.detach().clone()
            dist.all_reduce(total)
            if rank == 0:
                print(f"step {step} loss {total.item() / size:.4f}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
