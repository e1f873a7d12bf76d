"""A training with DataLoader workers, which finishes a few more steps and saves on TERM."""

import os
import signal

import torch

stopping = []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(0))
model = torch.nn.Linear(4, 1)
data = torch.utils.data.TensorDataset(torch.rand(1_000_000, 4))
for step, (batch,) in enumerate(torch.utils.data.DataLoader(data, num_workers=2)):
    model(batch).sum().backward()
    if step == 0:
        print("ready")
    if stopping:
        stopping.append(step)
    if len(stopping) > 200:
        break
torch.save(model.state_dict(), f"saved{os.environ['RANK']}")
