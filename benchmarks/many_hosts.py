"""Jobs over ssh, on hosts that are namespaces of this machine. They need root."""

import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

from measure import ROOT, RUN, compare, cpu_seconds, median_times, note, running, status_field


def hosts(folder: Path) -> None:
    """Starting on 4 and on 64 hosts with a real sshd, and the head's own cost at 8 ranks a host."""
    lab = str(ROOT / "tests/lab/ssh-lab")
    os.environ["SSH_LAB_DIR"] = str(folder / "lab")
    subprocess.run([lab, "up", "64"], check=True, stdout=subprocess.DEVNULL)
    try:
        subprocess.run([lab, "run", sys.executable, __file__], check=True)
    finally:
        subprocess.run([lab, "down"], check=True)


def host_names(count: int) -> list[str]:
    return [f"node{number + 1}" for number in range(count)]


def start_on_hosts() -> None:
    for count, rounds in ((4, 15), (64, 5)):
        names = host_names(count)
        bare = " ".join(f"ssh {shlex.quote(name)} true &" for name in names) + " wait"
        times = median_times(
            rounds,
            {
                "berth": [*RUN, "-n", str(count), "-H", ",".join(names), "true"],
                "parallel ssh": ["sh", "-c", bare],
            },
        )
        compare(f"start on {count} ssh hosts", times, "parallel ssh", 1.15)


def head_cost(count: int) -> tuple[float, int]:
    """The CPU time and the peak memory of a head that starts a job, and stops it."""
    command = [*RUN, "--nproc-per-node=8", "-H", ",".join(host_names(count))]
    with running(command, 8 * count) as job:
        peak = status_field(job.pid, "VmHWM")
        job.terminate()
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
        return cpu_seconds(job.pid), peak


def head_growth() -> None:
    rounds = [{count: head_cost(count) for count in (8, 16, 32, 64)} for _ in range(3)]
    for count in rounds[0]:
        taken = statistics.median(each[count][0] for each in rounds)
        peak = statistics.median(each[count][1] for each in rounds)
        note(
            f"the head of {count} hosts, {8 * count} ranks",
            f"{taken * 1e3:5.1f} ms of CPU, {taken * 1e3 / count:.2f} a host; {peak / 1024:.1f} MB",
        )


if __name__ == "__main__":
    start_on_hosts()
    head_growth()
