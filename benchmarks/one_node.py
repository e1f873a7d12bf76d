"""Jobs on one node."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from measure import (
    BERTH,
    ROOT,
    RUN,
    Command,
    berth_processes,
    compare,
    kibibytes,
    median_times,
    medians,
    note,
    running,
    status_field,
)
from pytorch import TORCHRUN

# It sometimes hangs.
MPIRUN = "timeout 120 mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none".split()


def start(folder: Path) -> None:
    """Binding `true` as a wrapper, and starting 8 and 64 ranks of it."""
    os.environ.update(LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    times = median_times(
        500,
        {
            "berth": [BERTH, "exec", "true"],
            "numactl": ["numactl", f"--physcpubind={cpus}", "--membind=0", "true"],
            "hwloc-bind": ["hwloc-bind", "all", "true"],
        },
    )
    compare("berth exec true", times, "numactl", 2.5)
    compare("berth exec true", times, "hwloc-bind", 0.2)
    for count in ("8", "64"):
        times = median_times(
            100,
            {"berth": [*RUN, "-n", count, "true"], "Hydra": ["mpiexec.mpich", "-n", count, "true"]},
        )
        compare(f"start {count} ranks", times, "Hydra", 1)


def output(folder: Path) -> None:
    """4 ranks write 100 MB each, in lines of 100 bytes, and every line is tagged."""
    for rank in range(4):
        (folder / f"lines{rank}").write_bytes((str(rank).encode() * 99 + b"\n") * 1_000_000)
    writer = ["sh", "-c", f"exec cat {folder}/lines${{RANK:-$OMPI_COMM_WORLD_RANK}}"]
    commands = {
        "berth": [*RUN, "-n", "4", "--tag-output", *writer],
        "mpirun": [*MPIRUN, "-n", "4", "--tag-output", *writer],
    }
    compare("400 MB of tagged output", median_times(3, commands), "mpirun", 0.2)

    for name, command in commands.items():
        whole = peak = 0
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as job:
            for number, line in enumerate(job.stdout or []):
                text = line.rpartition(b" " if name == "berth" else b":")[2]
                whole += line.count(b"[") == 1 and text == text[:1] * 99 + b"\n"
                if number % 100_000 == 0 and number < 3_500_000 and name == "berth":
                    peak = max(peak, kibibytes(job.pid))
        memory = f"; head, keeper and agent peak at {peak / 1024:.1f} MB together" if peak else ""
        note(f"  torn lines, {name}", f"{4_000_000 - whole} of 4000000{memory}")


def failure(folder: Path) -> None:
    """From the moment that one of 4 ranks is killed until the other three are gone."""
    fifo = folder / "alive"
    os.mkfifo(fifo)
    # Each rank holds the pipe open, so its end is the end of the last of them.
    rank = ["sh", "-c", f"exec 9>{fifo}; read pid _ </proc/self/stat; echo $pid >&9; exec sleep 20"]

    def until_gone(command: Command) -> float:
        with subprocess.Popen(
            [*command, *rank],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ):
            with open(fifo) as pipe:
                pids = [int(pipe.readline()) for _ in range(4)]
                time.sleep(random.uniform(0.3, 0.4))  # Any point of the round of a peer that polls.
                began = time.perf_counter()
                os.kill(pids[0], signal.SIGKILL)
                pipe.read()
                return time.perf_counter() - began

    torchrun = [*TORCHRUN, "--standalone", "--nproc-per-node=4", "--no-python"]
    times = medians(
        11,
        {"berth": lambda: until_gone([*RUN, "-n", "4"]), "torchrun": lambda: until_gone(torchrun)},
    )
    compare("a rank fails, until all are gone", times, "torchrun", 0.2)


def idle(folder: Path) -> None:
    """What the head, the keeper and the agent cost while 8 ranks sleep."""

    def switches(head: int) -> int:
        return sum(
            status_field(int(thread), kind + "voluntary_ctxt_switches")
            for pid in berth_processes(head)
            for thread in os.listdir(f"/proc/{pid}/task")
            for kind in ("", "non")
        )

    # A script may start an MPI program, so by default berth loads libpmix for it.
    for what, pmi in (("idle, serving PMIx", "auto"), ("idle, with --pmi none", "none")):
        with running([*RUN, "-n", "8", "--pmi", pmi], 8) as job:
            time.sleep(1)
            before = switches(job.pid)
            time.sleep(10)
            note(
                what,
                f"{switches(job.pid) - before} wake-ups in 10 s; "
                f"{kibibytes(job.pid) / 1024:.1f} MB, target 10",
            )


def binding(folder: Path) -> None:
    """A PyTorch training of 2 ranks, bound and unbound, by `berth bench --compare`."""
    spec = ROOT / "configs/benchmarks/ddp.yaml"
    options = ["--compare", "--trials=8", f"--results={folder}/ddp", f"-xPYTHON={sys.executable}"]
    subprocess.run([BERTH, "bench", "-q", *options, spec], check=True)
