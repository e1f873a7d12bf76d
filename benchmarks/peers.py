#!/usr/bin/python3
"""Measures berth beside its peers, interleaved, and prints the ratios of the medians."""

import argparse
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import (
    BERTH,
    ROOT,
    Command,
    compare,
    median_times,
    medians,
    note,
    kibibytes,
    status_field,
)

sys.path.append(str(ROOT / "tests/blackbox"))
from daemons import answers, ask  # noqa: E402
from fake_machine import FakeMachine  # noqa: E402
from support import wait_for  # noqa: E402

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
RUN = [BERTH, "run", "--log-level", "error"]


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

    # torchrun 2 looks every 0.1 s; Debian's 1.13 must be told to, and needs -r and -t.
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc_per_node=4",
        "--monitor_interval=0.1",
        "-r",
        "1",
        "-t",
        "1",
        f"--log_dir={folder}",
        "--no_python",
    ]
    times = medians(
        11,
        {"berth": lambda: until_gone([*RUN, "-n", "4"]), "torchrun": lambda: until_gone(torchrun)},
    )
    compare("a rank fails, until all are gone", times, "torchrun", 0.2)


def hosts(folder: Path) -> None:
    """One rank of `true` on each of 4 and of 64 hosts with a real sshd. It needs root."""
    lab = str(ROOT / "tests/lab/ssh-lab")
    os.environ["SSH_LAB_DIR"] = str(folder / "lab")
    subprocess.run([lab, "up", "64"], check=True, stdout=subprocess.DEVNULL)
    try:
        subprocess.run([lab, "run", sys.executable, __file__, "--in-lab"], check=True)
    finally:
        subprocess.run([lab, "down"], check=True)


def hosts_in_lab() -> None:
    for count, rounds in ((4, 15), (64, 5)):
        names = [f"node{number + 1}" for number in range(count)]
        bare = " ".join(f"ssh {shlex.quote(name)} true &" for name in names) + " wait"
        times = median_times(
            rounds,
            {
                "berth": [*RUN, "-n", str(count), "-H", ",".join(names), "true"],
                "parallel ssh": ["sh", "-c", bare],
            },
        )
        compare(f"start on {count} ssh hosts", times, "parallel ssh", 1.15)


def daemon(folder: Path) -> None:
    """berthd on a generated machine of 8 GPUs: a lease, and the cost of holding one."""
    machine = FakeMachine(folder / "machine").nvidia(0, 0, 0, 0, 1, 1, 1, 1)
    path = folder / "socket"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:  # In memory, as /run is.
        command = [
            BERTH + "d",
            "-q",
            f"--socket={path}",
            f"--state-dir={state}",
            f"--topology={machine.root}",
        ]
        with subprocess.Popen(command) as server:
            try:
                measure_daemon(server.pid, path)
            finally:
                server.terminate()


def measure_daemon(pid: int, path: Path) -> None:
    gpus = [gpu["gpu"] for gpu in wait_for(lambda: answers(path))["gpus"]]

    def lease(pause: float) -> float:
        time.sleep(pause)
        began = time.perf_counter()
        answer = ask(path, op="lease", gpus=gpus, count=2)
        taken = time.perf_counter() - began
        ask(path, op="release", lease=answer["lease"])
        return taken

    busy = medians(500, {"": lambda: lease(0.003)})[""]
    fresh = medians(9, {"": lambda: lease(1.1)})[""]
    processes = sum(name.isdigit() for name in os.listdir("/proc"))
    note(
        "a lease from berthd",
        f"{busy * 1e3:.2f} ms, target 2; {fresh * 1e3:.2f} ms after looking at {processes} pids",
    )

    def nanoseconds() -> int:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])

    ask(path, op="lease", gpus=gpus, count=2)
    before = nanoseconds()
    time.sleep(20)
    megabytes = status_field(pid, "VmRSS") / 1024
    share = (nanoseconds() - before) / 20e9
    note(
        "berthd, idle with one lease",
        f"{share:.4%} of a core, target 0.1%; {megabytes:.1f} MB, target 10",
    )


def start(folder: Path) -> None:
    """Binding `true` as a wrapper, and starting 8 and 64 ranks of it."""
    os.environ.update(LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    times = median_times(
        300,
        {
            "berth": [BERTH, "exec", "true"],
            "numactl": ["numactl", f"--physcpubind={cpus}", "--membind=0", "true"],
            "hwloc-bind": ["hwloc-bind", "all", "true"],
        },
    )
    compare("berth exec true", times, "numactl", 2)
    compare("berth exec true", times, "hwloc-bind", 0.2)
    for count in ("8", "64"):
        times = median_times(
            40,
            {"berth": [*RUN, "-n", count, "true"], "Hydra": ["mpiexec.mpich", "-n", count, "true"]},
        )
        compare(f"start {count} ranks", times, "Hydra", 1)


def main() -> None:
    benchmarks = {each.__name__: each for each in (start, output, failure, hosts, daemon)}
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name}: {each.__doc__}" for name, each in benchmarks.items()),
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="which to run (all)")
    parser.add_argument("--in-lab", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.in_lab:
        return hosts_in_lab()
    for name in set(arguments.names) - set(benchmarks):
        parser.error(f"there is no benchmark {name}")
    for name in arguments.names or benchmarks:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    main()
