"""The speed of the job itself, under berth and under other launchers."""

import subprocess
from functools import partial
from pathlib import Path

from measure import BUILD, ROOT, RUN, Command, compare, medians, note

# Rank 0 may have more loader processes, and more to load, than the other.
TRAINING = """
import sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
heavy = sys.argv[1] == "uneven" and dist.get_rank() == 0
class Data(torch.utils.data.Dataset):
    def __len__(self): return 150
    def __getitem__(self, index): return sum(range(600_000 if heavy else 1))
torch.set_num_threads(1)
weights = torch.ones(400, 400)
dist.barrier()
began = time.perf_counter()
for _ in torch.utils.data.DataLoader(Data(), num_workers=2):
    weights @ weights
    dist.all_reduce(torch.ones(1))
if dist.get_rank() == 0: print(time.perf_counter() - began)
"""


def reported(command: Command, place: int = 0) -> float:
    said = subprocess.check_output(command, stdin=subprocess.DEVNULL)
    return float(said.splitlines()[-1].split()[place])


def mpi(folder: Path) -> None:
    """A million messages of a byte, and a thousand all-reduces of 1 MiB, between 2 ranks."""
    own = {"openmpi": ["mpirun.openmpi", "--allow-run-as-root"], "mpich": ["mpiexec.mpich"]}
    for library, launcher in own.items():
        program = str(folder / library)
        source = ROOT / "benchmarks/mpi_speed.c"
        subprocess.run([f"mpicc.{library}", "-O2", source, "-o", program], check=True)
        for place, what in enumerate(("latency", "all-reduce")):
            lines = {"berth": RUN, "its launcher": launcher}
            measures = {
                name: partial(reported, [*line, "-n", "2", program], place)
                for name, line in lines.items()
            }
            # A virtual machine's two cores share a cache at some times and not at others.
            compare(f"{library}'s {what}", medians(9, measures, min), "its launcher", 1.1)


def sharing(folder: Path) -> None:
    """An even and an uneven PyTorch job of 2 ranks: with their own cores, shared, and unbound."""
    (folder / "train.py").write_text(TRAINING)
    python = [str(BUILD / "frameworks/bin/python3"), "-Wignore", str(folder / "train.py")]
    ways = {"own": "--cores=own", "shared": "--cores=shared", "unbound": "--bind=off"}
    for kind in ("even", "uneven"):
        measures = {
            name: partial(reported, [*RUN, "-n2", flag, *python, kind])
            for name, flag in ways.items()
        }
        times = medians(5, measures)
        ratios = [f"{name} {times[name] / times['unbound']:.2f}" for name in ("own", "shared")]
        note(f"{kind} PyTorch, over unbound", f"{', '.join(ratios)}; target for shared 1.05")
