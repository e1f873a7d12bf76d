"""Starting the real berth, and watching the processes that it starts."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
BERTH = str(BUILD / "berth")
BERTHD = str(BUILD / "berthd")
SHARED = ROOT.parent / "shared"
LAB = ROOT / "tests" / "lab"
SAMPLES = ROOT / "tests" / "formats" / "v1"
PYTHON = "/usr/bin/python3"  # The one that has Debian's torch.
TRAIN = str(ROOT / "examples" / "train.py")
SAVER = (PYTHON, "-S", str(ROOT / "tests" / "programs" / "saver.py"))
FAMILY = (PYTHON, "-S", ROOT / "tests" / "programs" / "family.py")
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
PATIENCE = int(os.environ.get("PATIENCE", 60))


def environment(**extra):
    """Only what any login has, so that the caller's own job or config changes nothing."""
    kept = {
        name: os.environ[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ
    }
    return {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/nonexistent",
        "BERTH_SOCKET": "",
        **kept,
        **{name: str(value) for name, value in extra.items()},
    }


def without_queue_notes(text):
    """srun says this whenever the job of the test before is still being cleared away."""
    note = r"srun: job \d+ (queued and waiting for|has been allocated) resources\n"
    return re.sub(note, "", text)


def run(*command, env=None, status=None, timeout=PATIENCE, text=True, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(**(env or {})),
        capture_output=True,
        text=text,
        timeout=timeout,
        **options,
    )
    if text:
        result.stderr = without_queue_notes(result.stderr)
    assert status is None or result.returncode == status, result
    return result


def berth(*arguments, status=0, **options):
    return run(BERTH, *arguments, status=status, **options)


def report(*arguments, **options):
    return json.loads(berth(*arguments, "--format", "json", **options).stdout)


def codes(findings):
    return [finding["code"] for finding in findings]


def ids(text):
    found = set()
    for part in filter(None, text.split(",")):
        first, _, last = part.partition("-")
        found.update(range(int(first), int(last or first) + 1))
    return found


def lines(text):
    return sorted(text.splitlines())


def unwrapped(text):
    """Where a report breaks its lines depends on the paths and names in it."""
    return " ".join(text.split())


def need(*programs):
    for program in programs:
        if not shutil.which(program, path=environment()["PATH"]):
            pytest.skip(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_torch():
    if run(PYTHON, "-c", "import importlib.util as u; assert u.find_spec('torch')").returncode:
        pytest.skip("python3-torch is not installed")


def refusing(folder, first, second, error):
    """A program that runs a command for which two system calls fail."""
    need("cc")
    macros = (f"-DFIRST=SYS_{first}", f"-DSECOND=SYS_{second}", f"-DERROR={error}")
    run("cc", *macros, ROOT / "tests/programs/refuse_calls.c", "-o", folder / "refusing", status=0)
    return folder / "refusing"


def like_docker(folder):
    return refusing(folder, "set_mempolicy", "get_mempolicy", "EPERM")


def own_cores(count):
    """The CPUs of `count` cores that this process may use."""
    allowed = os.sched_getaffinity(0)
    cores = [ids(core) & allowed for core in report("topo")["cores"]]
    cores = [core for core in cores if core]
    if len(cores) < count:
        pytest.skip(f"needs {count} cores")
    return cores[:count]


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def state(pid):
    return proc(pid, "stat").rpartition(b")")[2][1:2].decode()


def wait_until_asleep(pids):
    """Each process in turn has then dealt with whatever had woken it, or has ended."""
    for pid in pids:
        wait_for(lambda: state(pid) in ("S", "Z", ""))


def all_pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def job_of(pid):
    """Without a job's name, `berth ps` would attach to the ranks of other tests too."""
    return re.search(rb"BERTH_RANK_JOB=([^\0]+)", proc(pid, "environ"))[1].decode()


def marked(mark):
    """The living processes that inherited JOB_MARK=mark, with their names."""
    entry = f"JOB_MARK={mark}".encode()
    return {
        pid: proc(pid, "comm").decode(errors="replace").strip()
        for pid in all_pids()
        if entry in proc(pid, "environ").split(b"\0")
    }


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def saved(folder):
    """What each of saver.py's ranks has saved."""
    return [path.read_text() for path in sorted(folder.glob("saved?"))]


def family(job, count):
    """The pids of `count` processes of family.py, by their rank and role."""
    def rows():
        return re.findall(r"^(\d+) (\S+) (\d+)\n", job.out, re.MULTILINE)

    wait_for(lambda: len(rows()) >= count)
    return {(int(rank), role): int(pid) for rank, role, pid in rows()}


def places(pid):
    """The masks and nice values that a process's threads have."""
    found = set()
    for thread in map(int, os.listdir(f"/proc/{pid}/task")):
        with contextlib.suppress(ProcessLookupError):
            cpus = frozenset(os.sched_getaffinity(thread))
            found.add((cpus, os.getpriority(os.PRIO_PROCESS, thread)))
    return found


class Job:
    """A command in the background. Its output goes to files, and its processes carry a mark."""

    def __init__(self, folder, command, env=None, **options):
        self.mark = uuid.uuid4().hex
        self.paths = [folder / f"{self.mark}.{name}" for name in ("out", "err")]
        with open(self.paths[0], "wb") as out, open(self.paths[1], "wb") as err:
            options = {
                "stdin": subprocess.DEVNULL,
                "stdout": out,
                "stderr": err,
                "cwd": folder,
                "start_new_session": True,
                **options,
            }
            self.process = subprocess.Popen(
                [str(word) for word in command],
                **options,
                env=environment(JOB_MARK=self.mark, **(env or {})),
            )

    @property
    def out(self):
        return self.paths[0].read_text(errors="replace")

    @property
    def err(self):
        return without_queue_notes(self.paths[1].read_text(errors="replace"))

    def expect(self, text, count=1):
        wait_for(lambda: self.out.count(text) >= count or self.process.poll() is not None)
        assert self.out.count(text) >= count, self.err
        return self

    def processes(self):
        return marked(self.mark)

    def named(self, name):
        return sorted(pid for pid, each in self.processes().items() if each == name)

    def signal(self, number):
        """To the head, which in a lab is not the process that was started."""
        (head,) = self.named("berth")
        os.kill(head, number)

    @contextlib.contextmanager
    def paused(self, chosen=lambda name: True):
        """Stops the job's processes, or those whose names are `chosen`, for a block."""
        pids = [pid for pid, name in self.processes().items() if chosen(name)]
        # nsenter stops again if it finds its child stopped, so it has to be seen waiting.
        copycats = set(pids) & set(self.named("nsenter"))

        def resumed():
            signal_all([pid for pid in pids if state(pid) == "T"], signal.SIGCONT)
            return "T" not in map(state, pids) and all(state(pid) in "SZ" for pid in copycats)

        try:
            signal_all(pids, signal.SIGSTOP)
            yield
        finally:
            wait_for(resumed)
            signal_all(pids, signal.SIGCONT)

    def kill_berth(self):
        """Kills the head, the keepers and the agents, so that none can act on another's end."""
        pids = [pid for pid, name in self.processes().items() if name.startswith("berth")]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            signal_all(pids, number)

    def survivors(self):
        """What is left of the job, but for the writer of its record, whose end is waited for. That
        ends at once in a job with no home, and otherwise after berth, once the disk lets it."""
        found = {pid: name for pid, name in self.processes().items() if name != "berth-record"}
        wait_for(lambda: not self.named("berth-record"))
        return found

    def finish(self, status):
        """Waits for the end, after which nothing of the job may be left."""
        assert self.process.wait(PATIENCE) == status, self.err
        assert self.survivors() == {}
        return self

    def vanish(self):
        """For a head that was killed, and so could not wait for the others."""
        self.process.wait(PATIENCE)
        wait_for(lambda: not self.processes())

    def clean_up(self):
        keepers = self.named("berth-keeper")
        signal_all(self.processes(), signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        for keeper in keepers:
            for folder in Path("/dev/shm").glob(f"berth-*-{keeper}"):
                shutil.rmtree(folder, ignore_errors=True)


# A rank with children that try to get away: a session of their own, a double fork, no environment.
ESCAPING = """
setsid sleep 600 &
( (sleep 600 &) & )
env -i JOB_MARK="$JOB_MARK" setsid sh -c 'sleep 600 & sleep 600' &
echo ready
"""


def assert_trained(output, ranks):
    assert (
        len({line.split()[1] for line in output.splitlines() if f" of {ranks} " in line}) == ranks
    )
    losses = [float(line.split()[-1]) for line in output.splitlines() if " loss " in line]
    assert losses[-1] < losses[0] / 10


def assert_failed_in_mpi_init(result):
    """Open MPI has found no server, and has said so in place of running as worlds of one."""
    assert result.returncode != 0 and result.stdout == "", result
    assert "An error occurred in MPI_Init" in result.stderr
    assert re.search(r"berth: error: rank \d .* exited with status", result.stderr)


def assert_reduced(output, ranks_by_node):
    size = sum(ranks_by_node)
    local = [count for count in ranks_by_node for _ in range(count)]
    assert lines(output) == sorted(
        f"rank {rank} of {size} sum {size * (size + 1) // 2} node {local[rank]}"
        for rank in range(size)
    )
