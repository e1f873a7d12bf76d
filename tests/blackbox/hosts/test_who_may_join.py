"""Jobs and users stay apart, also where no --rdzv-id tells them apart."""

import socket
import stat

import pytest
from support import NOBODY, UNTIL_GO, berth, need_root, wait_for

SCRIPT = f"echo up $*; {UNTIL_GO}; [ $RANK != ${{FAILING:-none}} ] || ! echo private >&2"
ANOTHER_JOB = "another job has the endpoint"


@pytest.fixture
def tmp_path(public):
    public.chmod(0o755)
    for script in ("train.sh", "copy.sh"):
        (public / script).write_text(SCRIPT)
    (public / "other.sh").write_text(SCRIPT + "\n# Another job.")
    return public


@pytest.fixture(scope="module")
def lab(open_lab):
    return open_lab("ssh", 3)


@pytest.fixture
def launcher(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]

    def start_one(*arguments, around=(), at="localhost", options=(), **env):
        line = ("--rdzv-backend=c10d", f"--rdzv-endpoint={at}:{port}", "--nnodes=2")
        command = (*around, tmp_path / "berth", "run", *line, *options, "--nproc-per-node=1", "sh")
        return start(*arguments, command=command, env=env)

    return start_one


def waiting(head):
    wait_for(lambda: "waiting for 2 launchers" in head.err)
    return head


def test_two_jobs_that_start_together_do_not_become_one(launcher, tmp_path):
    head = waiting(launcher("train.sh", "a"))
    assert ANOTHER_JOB in launcher("other.sh", "a").finish(125).err
    (tmp_path / "go").touch()
    assert launcher("copy.sh", "b").finish(0).out == "up b\n" and head.finish(0).out == "up a\n"


@pytest.mark.parametrize(
    "first, second",
    [
        ("-c|python3 -m job", "-c|python3 -m other"),
        ("-c|exec \"$@\"|-|python3|-m|job", None),
        ("-c|python3 job.py", None),
        ("run.sh|job.py", "run.sh|other.py"),
    ],
)
def test_other_scripts_behind_like_commands_are_told_apart(launcher, tmp_path, first, second):
    """With no second command, the first is run in a folder that has another job.py."""
    (tmp_path / "b").mkdir()
    for name in ("job.py", "other.py", "b/job.py", "run.sh"):
        (tmp_path / name).write_text(f"# {name}")
    waiting(launcher(*first.split("|")))
    around = () if second else ("env", "-C", "b")
    assert ANOTHER_JOB in launcher(*(second or first).split("|"), around=around).finish(125).err


@pytest.mark.parametrize(
    "second, options", [("other.sh a", ()), ("train.sh b", ()), ("train.sh a", ("-x", "RATE=2"))]
)
def test_a_second_job_does_not_wait_for_a_running_one(launcher, tmp_path, second, options):
    jobs = [launcher("train.sh", "a") for _ in range(2)]
    jobs[0].expect("up")
    assert ANOTHER_JOB in launcher(*second.split(), options=options).finish(125).err
    (tmp_path / "go").touch()
    assert [job.finish(0).out for job in jobs] == ["up a\n"] * 2


@pytest.mark.parametrize("argument, status", [("a", 0), ("b", 125)])
def test_only_a_spare_for_the_same_line_succeeds(launcher, tmp_path, argument, status):
    jobs = [launcher("train.sh", "a", PET_RDZV_ID=7) for _ in range(2)]
    jobs[0].expect("up")
    spare = launcher("train.sh", argument, PET_RDZV_ID=7)
    wait_for(lambda: "has a place" in spare.err)
    (tmp_path / "go").touch()
    assert ("never ran" in spare.finish(status).err) == bool(status)


@pytest.mark.parametrize("where", ["here", "on another node"])
@pytest.mark.parametrize("stranger", ["head", "caller"])
def test_another_users_launcher_is_refused(request, launcher, stranger, where):
    need_root()
    nodes = [(), ()] if where == "here" else [request.getfixturevalue("lab").on(n) for n in (1, 2)]
    at = "localhost" if where == "here" else "node1"
    users = [NOBODY * (stranger == each) for each in ("head", "caller")]
    head = waiting(launcher("train.sh", around=(*nodes[0], *users[0]), at=at))
    caller = launcher("train.sh", around=(*nodes[1], *users[1]), at=at).finish(125)
    assert ANOTHER_JOB in caller.err and caller.out == head.out == ""
    assert head.process.poll() is None


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("secret", ["none", "id", "key"])
def test_a_ranks_errors_go_only_to_those_who_prove_a_secret(
    lab, launcher, tmp_path, secret, failing
):
    env = {"none": {}, "id": {"PET_RDZV_ID": "x7Kq"}, "key": {"SLURM_JOB_ID": 1}}[secret]
    (tmp_path / "go").touch()
    jobs = [
        launcher("train.sh", around=lab.on(n), at="node1", FAILING=failing, HOME=tmp_path, **env)
        for n in (1, 2)
    ]
    for rank, job in enumerate(jobs):
        assert f"rank {failing} on" in job.finish(1).err
        assert ("| private" in job.err) == (rank == failing or secret != "none")
        assert job.err.count("PET_RDZV_ID") == (secret == "none")
    keys = [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(".local/state/*/*key*")]
    assert keys == [0o600] * (secret == "key")


def test_once_the_key_is_known_to_be_shared_a_caller_must_prove_it(lab, launcher, tmp_path):
    env = {"at": "node1", "SLURM_JOB_ID": 1}
    jobs = [launcher("train.sh", around=lab.on(n), HOME=tmp_path, **env) for n in (1, 2)]
    jobs[0].expect("up")
    assert ANOTHER_JOB in launcher("train.sh", around=lab.on(3), **env).finish(125).err


def test_a_secret_id_is_in_no_files_name(tmp_path):
    line = ("torchrun", "--log-dir=logs", "-r3", "--no-python", "true")
    berth(*line, env={"PET_RDZV_ID": "x7Kq"}, cwd=tmp_path)
    paths = [str(path) for path in (tmp_path / "logs").rglob("*")]
    assert paths and not any("x7Kq" in path for path in paths)
