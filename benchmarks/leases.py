"""berthd."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import BERTH, ROOT, cpu_seconds, medians, note, status_field

sys.path.append(str(ROOT / "tests/blackbox"))
from daemons import answers, ask  # noqa: E402
from fake_machine import FakeMachine  # noqa: E402
from support import wait_for  # noqa: E402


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

    ask(path, op="lease", gpus=gpus, count=2)
    before = cpu_seconds(pid)
    time.sleep(20)
    megabytes = status_field(pid, "VmRSS") / 1024
    share = (cpu_seconds(pid) - before) / 20
    note(
        "berthd, idle with one lease",
        f"{share:.4%} of a core, target 0.1%; {megabytes:.1f} MB, target 10",
    )
