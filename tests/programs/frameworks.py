"""Finds its rank as the framework named by its argument does, and sums over the world."""

import os
import sys


def lightning():
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            total = self.all_gather(torch.tensor(self.global_rank)).sum()
            place = type(self.trainer.strategy.cluster_environment).__name__
            print(self.global_rank, "of", self.trainer.world_size, "sum", int(total), place)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    each = int(os.environ["LOCAL_WORLD_SIZE"])
    quiet = dict.fromkeys("logger enable_checkpointing enable_progress_bar".split(), False)
    shape = {"devices": each, "num_nodes": int(os.environ["WORLD_SIZE"]) // each}
    trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", max_steps=1, **shape, **quiet)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 1)))


def accelerate():
    import accelerate
    import torch

    state = accelerate.Accelerator(cpu=True)
    total = state.reduce(torch.tensor(state.process_index), "sum")
    print(state.process_index, "of", state.num_processes, "sum", int(total))
    torch.distributed.destroy_process_group()


def jax():
    import jax
    from jax.experimental import multihost_utils

    jax.distributed.initialize()
    total = multihost_utils.process_allgather(jax.process_index()).sum()
    print(jax.process_index(), "of", jax.process_count(), "sum", int(total))


globals()[sys.argv[1]]()
