import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "labs", "daemons", "clean_root", "plans", "stand_ins")

from installs import compile_mpi, in_debian  # noqa: E402
from labs import SLURMS, Lab  # noqa: E402
from support import BERTH, Job  # noqa: E402

OPEN_LABS = []


def pytest_configure():
    """berth keeps to the signals that its caller ignores, as nohup and & do. Python's own two are
    put back for each child."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            interrupt = number == signal.SIGINT
            signal.signal(number, signal.default_int_handler if interrupt else signal.SIG_DFL)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    result = (yield).get_result()
    if result.skipped and os.environ.get("CI"):
        result.outcome = "failed"
        result.longrepr = f"no test may skip in CI: {result.longrepr}"
    if result.failed:  # The tests after it need the nodes.
        for lab in OPEN_LABS:
            lab.cancel_jobs()


@pytest.fixture
def start(tmp_path):
    """Starts `berth run` with these arguments in the background."""
    jobs = []

    def start_job(*arguments, command=(BERTH, "run"), **options):
        jobs.append(Job(tmp_path, [*command, *arguments], **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.clean_up()


@pytest.fixture
def public():
    """A folder that other users can enter, with a berth that they can run."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        shutil.copy(BERTH, folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def allreduce(tmp_path_factory):
    """The MPI test program, by the library that it is linked with."""
    folder = tmp_path_factory.mktemp("mpi")
    return {name: compile_mpi("allreduce.c", name, folder) for name in ("openmpi", "mpich")}


@pytest.fixture(scope="module")
def open_lab():
    def open_one(kind, nodes, suite=SLURMS[0], **env):
        # Not pytest's folder: the paths of Slurm's sockets must be short.
        OPEN_LABS.append(Lab(kind, Path(tempfile.mkdtemp(prefix="lab", dir="/tmp")), env))
        is_foreign = kind == "slurm" and suite != "own"
        return OPEN_LABS[-1].up(nodes, in_debian(suite) if is_foreign else ())

    yield open_one
    while OPEN_LABS:
        lab = OPEN_LABS.pop()
        lab.down()
        shutil.rmtree(lab.folder.parent)
