"""--warm: a standby that becomes the next attempt's rank, and is as a cold start would be."""

import json
import signal
import time

import pytest
from support import BERTH, PYTHON, UNTIL_GO, berth, own_cores, wait_for

# Its import leaves a mark, by which a test knows that a standby has come so far.
MODULE = """
import os, pathlib
PID = os.getpid()
mark = pathlib.Path(f"imported.{os.uname().nodename}.{PID}")
mark.write_text(str(os.getpriority(os.PRIO_PROCESS, 0)))
"""
SCRIPT = f"""
import json, os, sys
import slow
if os.environ["BERTH_RANK_ATTEMPT"] == "0":
    os.system("{UNTIL_GO}")
    sys.exit(1)
print(json.dumps({{
    "warm": slow.PID != os.getpid(), "name": __name__, "file": __file__, "argv": sys.argv,
    "path": sys.path, "stdin": sys.stdin.read(), "cpus": sorted(os.sched_getaffinity(0)),
    "nice": os.nice(0), "leader": os.getpgid(0) == os.getpid(), "host": os.uname().nodename,
    "fds": os.listdir("/proc/self/fd"), "rank": os.environ["RANK"], "names": sorted(os.environ),
}}))
if sys.argv[1] == "raise":
    raise ValueError("as it is")
sys.exit(int(sys.argv[1]))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "slow.py").write_text(MODULE)
    (tmp_path / "job.py").write_text(SCRIPT)
    (tmp_path / "input").write_text("given")
    return tmp_path


def restart(job, folder, imports):
    """Fails the first attempt once so many imports have ended. The pause of a second that follows
    so quick a failure, or else this one, lets the standbys settle."""
    wait_for(lambda: len(list(folder.glob("imported.*"))) >= imports)
    time.sleep(0.5)
    (folder / "go").touch()
    return job


def seen(job):
    return sorted(
        (json.loads(line) for line in job.out.splitlines()), key=lambda each: each["rank"]
    )


@pytest.mark.parametrize(
    "script, status", [("job.py 0", 0), ("-m job 7", 7), ("./job.py raise", 1)]
)
def test_a_warm_start_cannot_be_told_from_a_cold_one(start, folder, script, status):
    own_cores(2)
    line = ("-n", 1 if status else 2, "--max-restarts=1", PYTHON, "-B", *script.split())
    with open(folder / "input") as first, open(folder / "input") as second:
        warm = restart(start("--warm=slow", *line, stdin=first), folder, 2 * line[1]).finish(status)
        cold = start(*line, stdin=second).finish(status)
    assert seen(warm) == [{**rank, "warm": True} for rank in seen(cold)] != []
    assert {path.read_text() for path in folder.glob("imported.*")} == {"0", "19"}
    traces = [job.err.partition("Traceback")[2].partition("berth:")[0] for job in (warm, cold)]
    assert traces[0] == traces[1]


@pytest.mark.parametrize(
    "text, reason",
    [
        ("raise ImportError('no')", "cannot import other"),
        ("import os; os.environ.get('RANK')", "has read RANK"),
        ("import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()", "thread"),
        ("import time; time.sleep(600)", "still importing"),
    ],
)
def test_one_that_cannot_be_used_gives_way_to_a_cold_start(start, folder, text, reason):
    (folder / "other.py").write_text(text)
    job = start("-n", 1, "--max-restarts=1", "--warm=slow,other", PYTHON, "job.py", 0)
    assert reason in restart(job, folder, 2).finish(0).err
    assert [rank["warm"] for rank in seen(job)] == [False]


def test_a_command_that_is_not_python_starts_cold():
    line = ("-n", 1, "--max-restarts=1", "--warm=os", "sh", "-c")
    assert "not a Python" in berth("run", *line, "exit $((1 - BERTH_RANK_ATTEMPT))").stderr


@pytest.mark.parametrize("victim", ["head", "all", "none"])
def test_no_standby_outlives_the_job(start, folder, victim):
    job = start("-n", 1, "--max-restarts=1", "--warm=slow", PYTHON, "job.py", 0)
    wait_for(lambda: len(list(folder.glob("imported.*"))) == 2)
    if victim == "all":
        job.kill_berth()
    else:
        job.signal(signal.SIGKILL if victim == "head" else signal.SIGTERM)
    (folder / "go").touch()
    job.vanish()


@pytest.mark.parametrize("kind", ["ssh", "slurm"])
def test_on_other_nodes(open_lab, start, folder, kind):
    lab = open_lab(kind, 3)
    line = (BERTH, "run", "--nnodes=2", "--nproc-per-node=1", "--max-restarts=1", "--warm=slow")
    line += ("--health-check=! [ -e sick-$(hostname) ]",)
    if kind == "ssh":
        line += ("--hosts=node[1-3]",)
    else:
        line = ("salloc", "-Q", "-N2", "--exclusive", *line)
    job = start(PYTHON, "job.py", 0, command=(*lab.prefix, *line))
    wait_for(lambda: len(list(folder.glob("imported.*"))) == (5 if kind == "ssh" else 4))
    if kind == "ssh":
        (folder / "sick-node1").touch()
    first = "node3" if kind == "ssh" else "node1"
    ranks = seen(restart(job, folder, 4).finish(0))
    assert [(rank["host"], rank["warm"]) for rank in ranks] == [(first, True), ("node2", True)]
    wait_for(lambda: not lab.agents())
