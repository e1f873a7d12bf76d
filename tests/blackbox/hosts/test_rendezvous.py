"""Launchers on each node that meet at an endpoint, and are then one job."""

import contextlib
import json
import random
import resource
import signal
import socket
import subprocess

import pytest
from support import BERTH, UNTIL_GO, assert_reduced, lines, wait_for

WHO = ("sh", "-c", "echo $RANK $WORLD_SIZE $NODE_RANK $0")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def launcher(start, port):
    def start_one(*arguments, nnodes=2, id="job", host=False, **options):
        meeting = ("--rdzv-backend=c10d", f"--rdzv-endpoint=localhost:{port}", f"--rdzv-id={id}")
        conf = f"--rdzv-conf=is_host={int(host)},last_call_timeout=1"
        return start(*meeting, conf, f"--nnodes={nnodes}", "--bind=off", *arguments, **options)

    return start_one


def connect(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))

    return wait_for(attempt)


def test_each_runs_its_own_command_and_shows_its_own_ranks(launcher):
    late = launcher("--nproc-per-node", 3, *WHO, "b")
    wait_for(lambda: "waiting for the launcher" in late.err)
    head = launcher("--nproc-per-node", 1, *WHO, "a", host=True)
    assert head.finish(0).out == "0 4 0 a\n"
    assert lines(late.finish(0).out) == ["1 4 1 b", "2 4 1 b", "3 4 1 b"]


def test_the_first_on_the_endpoints_host_is_the_head(start, port):
    line = ("--rdzv-backend=c10d", f"--rdzv-endpoint=localhost:{port}", "--nnodes=3", *WHO)
    jobs = [start("--nproc-per-node=1", *line) for _ in range(3)]
    assert sorted(job.finish(0).out[:5] for job in jobs) == ["0 3 0", "1 3 1", "2 3 2"]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_anywhere_ends_all_with_the_same_cause(launcher, tmp_path, failing):
    script = f"[ $RANK = {failing} ] || exec sleep 600; echo broken >&2; exit 7"
    jobs = [
        launcher("--nproc-per-node=1", f"--summary={n}", "sh", "-c", script, host=n == 0)
        for n in (0, 1)
    ]
    for n, job in enumerate(jobs):
        assert f"rank {failing} on" in job.finish(7).err and "| broken" in job.err
        assert json.loads((tmp_path / str(n)).read_text())["first_failure"]["rank"] == failing


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_mpi_works_across_launchers(open_lab, start, allreduce, library):
    lab = open_lab("ssh", 2)
    line = ("run", "--rdzv-backend=c10d", "--rdzv-endpoint=node2", "--nnodes=2", "--nproc-per-node")
    jobs = [
        start(*line, n, allreduce[library], command=(*lab.prefix, "ssh", f"node{n}", BERTH))
        for n in (1, 2)
    ]
    assert_reduced(jobs[0].expect("\n").out + jobs[1].expect("\n", 2).out, [2, 1])


def test_min_launchers_start_after_the_last_call(launcher):
    jobs = [launcher("--nproc-per-node=1", *WHO, nnodes="2:4", host=n == 0) for n in (0, 1)]
    assert [job.finish(0).out[:3] for job in jobs] == ["0 2", "1 2"]


def test_strangers_delay_and_end_nothing(launcher, port, tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    line = ("--nproc-per-node=1", "sh", "-c", f"echo up; {UNTIL_GO}")
    head = launcher(*line, host=True, preexec_fn=few_files)
    chance = random.Random(1)

    def flood():
        callers = [connect(port) for _ in range(400)]
        for caller in callers[::2]:
            with contextlib.suppress(OSError):
                caller.sendall(chance.randbytes(chance.choice([1, 63, 64, 5000])))
        return callers

    callers = flood()
    assert "another --rdzv-id" in launcher(*line, id="other").finish(125).err
    assert "--nnodes" in launcher(*line, nnodes=3).finish(125).err
    member = launcher(*line).expect("up")
    callers += flood()
    (tmp_path / "go").touch()
    head.finish(0), member.finish(0)
    for caller in callers:
        caller.close()


def test_one_that_is_not_needed_ends_with_the_job(launcher, tmp_path):
    line = ("--nproc-per-node=1", "sh", "-c", f"echo up; {UNTIL_GO}; exit 5")
    jobs = [launcher(*line, host=n == 0) for n in (0, 1)]
    jobs[0].expect("up"), jobs[1].expect("up")
    spare = launcher(*line)
    wait_for(lambda: "has a place" in spare.err)
    (tmp_path / "go").touch()
    assert [job.finish(5).out for job in (*jobs, spare)] == ["up\n", "up\n", ""]


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_end_of_one_launcher_is_the_end_of_all(launcher, victim, number):
    script = "trap 'echo saved; exit' TERM; echo up; sleep 600 & wait"
    jobs = [launcher("--nproc-per-node=1", "sh", "-c", script, host=n == 0) for n in (0, 1)]
    [job.expect("up") for job in jobs][victim].signal(number)
    assert jobs[1 - victim].finish(143 if number == signal.SIGTERM else 125).out == "up\nsaved\n"
    jobs[victim].vanish()


@pytest.mark.parametrize("host, cause", [(0, "found no launcher"), (1, "only 1 of 2 launchers")])
def test_nobody_waits_for_ever(launcher, host, cause):
    job = launcher("--rdzv-conf=join_timeout=1", "true", host=host)
    assert cause in job.finish(125).err


def test_a_job_of_one_node_listens_on_no_port(launcher, port, tmp_path):
    job = launcher("-n", 1, "sh", "-c", f"echo up; {UNTIL_GO}", nnodes=1, host=True).expect("up")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    (tmp_path / "go").touch()
    job.finish(0)


@pytest.mark.parametrize("loser", [0, 1])
@pytest.mark.parametrize("loss", ["filter", "disk"])
def test_a_loss_anywhere_gives_all_the_same_status_and_message(launcher, loser, loss):
    # The grace period is short, so the rank waits until the filter has taken its pipe.
    losing = f"exec > >(touch go; sleep 600; cat); {UNTIL_GO}; " * (loss == "filter")
    with open("/dev/full", "w") as full:
        jobs = [
            launcher(
                *("--nproc-per-node=1", "--grace=0.5", "bash", "-c"),
                losing * (n == loser) + "echo lost",
                host=n == 0,
                **({"stdout": full} if (n, loss) == (loser, "disk") else {}),
            )
            for n in (0, 1)
        ]
    first, second = (job.finish(125).err.splitlines()[-1] for job in jobs)
    assert first == second and "the ranks have succeeded, but" in first


@pytest.mark.parametrize("ending, status", [("read", 0), ("SIGTERM", 125), ("SIGKILL", 125)])
def test_the_head_waits_until_a_launchers_output_is_written(launcher, ending, status):
    line = ("--nproc-per-node=1", "sh", "-c", "[ $RANK = 0 ] || seq 30000")
    head = launcher(*line, host=True)
    other = launcher(*line, stdout=subprocess.PIPE)
    wait_for(lambda: "the ranks have ended" in head.err)
    if ending == "read":
        assert other.process.stdout.read().endswith(b"\n30000\n")
    else:
        other.signal(signal.Signals[ending])
    head.finish(status)


def test_a_launchers_own_longer_grace_holds(launcher, tmp_path):
    script = "trap 'sleep 2; touch saved; exit' TERM; touch go; sleep 600 & wait"
    head = launcher("-n", 2, "--grace=0.2", "sh", "-c", f"{UNTIL_GO}; exit 3", host=True)
    launcher("-n", 2, "--grace=20", "sh", "-c", script).finish(3)
    assert head.finish(3) and (tmp_path / "saved").exists()


@pytest.mark.parametrize("backend", ["c10d", "static"])
@pytest.mark.parametrize("failing", [0, 2, "none"])
def test_a_shared_summary_is_the_whole_jobs(start, port, tmp_path, backend, failing):
    line = (f"--rdzv-backend={backend}", f"--rdzv-endpoint=localhost:{port}", "--nnodes=3")
    line += ("--nproc-per-node=1", "--summary=summary", "sh", "-c", f"[ $RANK != {failing} ]")
    for _ in range(2):  # The second run finds the first one's file.
        for job in [start(f"--node-rank={n}", *line) for n in range(3)]:
            job.process.wait(60)
        summary = json.loads((tmp_path / "summary").read_text())
        assert [rank["rank"] for rank in summary["ranks"]] == [0, 1, 2]
        assert summary["status"] == (failing != "none")
        assert (summary["first_failure"] or {"rank": "none"})["rank"] == failing
    assert [path.name for path in tmp_path.glob("summary*")] == ["summary"]


def test_a_joined_launchers_limits_act_or_are_named(launcher):
    head = launcher("-n", 2, "sleep", 600, host=True)
    wait_for(lambda: "waiting for 2 launchers" in head.err)  # The other's limit covers its joining.
    other = launcher("-n", 2, "--timeout=4", "--max-restarts=3", "sleep", 600).finish(124)
    assert "time limit of 4 s" in head.finish(124).err and "--max-restarts differs" in other.err
