"""Trains a small classifier on the CPU until it is accurate enough, and logs as MLPerf does."""

import argparse
import json
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FEATURES, CLASSES = 16, 4
TRAIN_SAMPLES, EVAL_SAMPLES, GLOBAL_BATCH = 8192, 2048, 256


def log(key: str, value: object = None, kind: str = "POINT_IN_TIME", **metadata: object) -> None:
    if dist.get_rank() == 0:
        event = {"namespace": "", "time_ms": time.time_ns() // 10**6, "event_type": kind}
        print(":::MLLOG", json.dumps({**event, "key": key, "value": value, "metadata": metadata}))


def make_data() -> tuple[torch.Tensor, torch.Tensor]:
    """Points that a fixed random network labels: the same for every seed and rank."""
    source = torch.Generator().manual_seed(0)
    points = torch.randn(TRAIN_SAMPLES + EVAL_SAMPLES, FEATURES, generator=source)
    hidden = torch.tanh(points @ torch.randn(FEATURES, 12, generator=source) / 2)
    return points, (hidden @ torch.randn(12, CLASSES, generator=source)).argmax(dim=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--target", type=float, default=0.93, help="the accuracy at which to stop")
    parser.add_argument("--max-epochs", type=int, default=100)
    options = parser.parse_args()

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    if size > GLOBAL_BATCH:
        sys.exit(f"a batch of {GLOBAL_BATCH} cannot be shared by {size} ranks")
    log("init_start", kind="INTERVAL_START")
    log("submission_benchmark", "ddp")
    log("seed", options.seed)
    log("world_size", size)
    log("global_batch_size", GLOBAL_BATCH)
    torch.manual_seed(options.seed)
    layers = [torch.nn.Linear(FEATURES, 64), torch.nn.Tanh(), torch.nn.Linear(64, CLASSES)]
    model = DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    dist.barrier()
    log("init_stop", kind="INTERVAL_END")

    log("run_start", kind="INTERVAL_START")  # The clock starts before the data is touched.
    points, labels = make_data()
    log("train_samples", TRAIN_SAMPLES)
    log("eval_samples", EVAL_SAMPLES)
    reached = False
    for epoch in range(1, options.max_epochs + 1):
        began = time.perf_counter()
        for batch in torch.randperm(TRAIN_SAMPLES).split(GLOBAL_BATCH):
            own = batch[rank::size]
            loss = torch.nn.functional.cross_entropy(model(points[own]), labels[own])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        speed = TRAIN_SAMPLES / (time.perf_counter() - began)
        log("tracked_stats", {"throughput": speed}, epoch_num=epoch)

        held_out = slice(TRAIN_SAMPLES + rank, None, size)
        with torch.no_grad():
            correct = (model.module(points[held_out]).argmax(dim=1) == labels[held_out]).sum()
        dist.all_reduce(correct)
        accuracy = correct.item() / EVAL_SAMPLES
        log("eval_accuracy", accuracy, epoch_num=epoch)
        if reached := accuracy >= options.target:
            break
    log("run_stop", kind="INTERVAL_END", status="success" if reached else "aborted")
    dist.barrier()
    dist.destroy_process_group()
    return 0


if __name__ == "__main__":
    sys.exit(main())
