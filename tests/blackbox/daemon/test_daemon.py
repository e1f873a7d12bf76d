"""berthd as a service: its requests, limits, state, config and units."""

import json
import mmap
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest
from daemons import Daemon, answers, ask
from fake_machine import FakeMachine
from support import BERTHD, BUILD, PYTHON, ROOT, berth, need, need_root, run, wait_for

GPUS = [f"0000:0{bus}:00.0" for bus in range(1, 7)]

# Asks for a lease, prints the answer, and holds it until it is killed.
CLIENT = """
import socket, sys, time
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[1]); connection.sendall(sys.argv[2].encode() + b"\\n")
    print(connection.makefile().readline(), end="", flush=True)
time.sleep(600)
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    return FakeMachine(folder, cores=6).nvidia(0, 0, 0, 0, 1, 1, switches=[1, 2, 1, 2, 3, 3])


@pytest.fixture
def start(public, start):
    """The daemons end before their folder is removed, or they would make it again."""
    return start


@pytest.fixture
def daemon(start, public, machine):
    return Daemon(start, public / "d", "--topology", machine.root)


@pytest.fixture
def lease(start, daemon):
    def ask_for(count, user=None, **more):
        request = json.dumps({"op": "lease", "gpus": GPUS, "count": count, **more})
        job = start(command=(PYTHON, "-Sc", CLIENT, daemon.socket, request), user=user, cwd="/")
        job.answer = json.loads(job.expect("\n").out)
        return job

    return ask_for


def numbers(job):
    return [GPUS.index(gpu) for gpu in job.answer["gpus"]]


def states(daemon):
    return [gpu["state"] for gpu in daemon.status()["gpus"]]


def test_gpus_come_close_together_with_their_cores(lease):
    jobs = [lease(2), lease(1), lease(2)]
    assert [numbers(job) for job in jobs] == [[4, 5], [0], [1, 3]]
    assert jobs[0].answer["cpus"] == "6-11,18-23"


def test_the_queue_is_first_come_first_served(daemon, lease):
    first = lease(5, command="first")
    assert "(first, pid" in lease(2).answer["text"]
    wide, narrow = lease(6, wait=True, command="wide"), lease(1, wait=True, command="narrow")
    assert (wide.answer["state"], narrow.answer["state"]) == ("queued", "queued")
    assert "ahead in the queue" in lease(1).answer["text"]
    assert sorted(states(daemon)) == ["blocked"] + ["leased"] * 5
    daemon.kill()
    first.clean_up()
    daemon.start()
    assert (daemon.holders(), daemon.holders("queue")) == (["wide"], ["narrow"])
    wide.clean_up()
    wait_for(lambda: daemon.holders() == ["narrow"])


def test_a_gpu_that_a_stranger_computes_on_is_not_free(daemon, lease, machine):

    with open(machine.root / "dev/nvidia-uvm"), open(machine.root / "dev/nvidia0"):
        with open(machine.root / "dev/nvidia4") as device:
            with mmap.mmap(device.fileno(), 1, prot=mmap.PROT_READ):
                wait_for(lambda: states(daemon) == ["free"] * 4 + ["in-use", "free"])
                assert f"(pid {os.getpid()}) is using {GPUS[4]}" in lease(6).answer["text"]
                lease(6, wait=True)
    wait_for(lambda: states(daemon) == ["leased"] * 6)


def test_a_rocm_process_uses_only_the_gpus_on_which_it_has_queues(start, public, tmp_path):
    machine = FakeMachine(tmp_path / "amd").amd(0, 1)
    machine.write(f"sys/class/kfd/kfd/proc/{os.getpid()}/queues/0/gpuid", 1002)
    daemon = Daemon(start, public / "d", "--topology", machine.root)
    devices = machine.root / "dev"
    with open(devices / "kfd"), open(devices / "dri/renderD128") as first:
        with open(devices / "dri/renderD129"), mmap.mmap(first.fileno(), 1, prot=mmap.PROT_READ):
            wait_for(lambda: states(daemon) == ["free", "in-use"])


def test_a_stranger_that_sleeps_stays_known_until_it_lets_go(daemon, lease, machine, start):
    """Its first thread never wakes, and it wakes only to take the GPU and to let go of it."""
    code = """
import mmap, sys, threading, time
def use():
    print("idle"); input()
    with open("dev/nvidia-uvm"), open("dev/nvidia1") as device:
        with mmap.mmap(device.fileno(), 1, prot=mmap.PROT_READ):
            print("mapped"); input()
threading.Thread(target=use).start()
time.sleep(600)
"""
    stranger = start(command=(PYTHON, "-uSc", code), stdin=subprocess.PIPE, cwd=machine.root)
    stranger.expect("idle")
    daemon.kill()
    daemon.start()
    os.write(stranger.process.stdin.fileno(), b"\n")
    stranger.expect("mapped")
    wait_for(lambda: states(daemon)[1] == "in-use")
    for _ in range(2):
        # The end of a lease has the daemon look again.
        own = ask(daemon.socket, op="lease", gpus=GPUS, count=1)
        ask(daemon.socket, op="release", lease=own["lease"])
        assert states(daemon)[1] == "in-use" and lease(6).answer["state"] == "busy"
    os.write(stranger.process.stdin.fileno(), b"\n")
    wait_for(lambda: states(daemon) == ["free"] * 6)


def test_a_gpu_whose_cores_are_leased_is_not_free(start, public, tmp_path):
    small = FakeMachine(tmp_path / "small", sockets=1, cores=1).nvidia(0, 0)
    daemon = Daemon(start, public / "d", "--topology", small.root)
    ask(daemon.socket, op="lease", gpus=GPUS[:1], count=1)
    assert states(daemon) == ["leased", "blocked"]
    assert "0 of 2 GPUs free" in berth("status", env=daemon.env).stdout
    metrics = berth("status", "--format", "prometheus", env=daemon.env).stdout
    assert f'berth_gpu_state{{gpu="{GPUS[1]}",state="blocked"}} 1' in metrics


def test_claiming_slurms_grant_passes_nobody_in_the_queue(daemon, lease):
    first = lease(6, command="first")
    lease(3, wait=True, command="earlier")
    claim = lease(1, observe=True, command="claim")
    lease(3, wait=True, command="later")
    assert "(first, pid" in lease(1).answer["text"]
    first.clean_up()
    wait_for(lambda: daemon.holders() == ["earlier", "claim"])
    assert daemon.holders("queue") == ["later"]
    claim.clean_up()
    wait_for(lambda: daemon.holders() == ["earlier", "later"])


def test_a_removed_state_folder_and_socket_are_made_again(daemon, lease):
    def remove_state(aside):
        daemon.state.rename(daemon.state.with_name(aside))

    remove_state("old")
    assert lease(1, command="kept").answer["state"] == "done"
    remove_state("older")
    daemon.socket.unlink()
    wait_for(lambda: (daemon.state / "leases.json").exists() and answers(daemon.socket))
    assert "another berthd" in run(*daemon.command, status=2).stderr
    daemon.kill()
    daemon.start()
    assert daemon.holders() == ["kept"]


def test_a_reused_pid_or_a_reboot_ends_a_lease(daemon, lease):
    for change in (
        lambda state: state["leases"][0]["holders"][0].update(started=1),
        lambda state: state.update(boot="another"),
    ):
        lease(1)
        daemon.kill()
        state = json.loads((daemon.state / "leases.json").read_text())
        assert state["version"] == 1
        change(state)
        (daemon.state / "leases.json").write_text(json.dumps(state))
        daemon.start()
        assert (daemon.holders(), daemon.status()["warnings"]) == ([], [])


def test_a_damaged_state_file_is_set_aside_and_a_later_one_is_left(daemon):
    daemon.kill()
    path = daemon.state / "leases.json"
    later = json.dumps({**json.loads(path.read_text()), "version": 2})
    path.write_text(later)
    assert "later berthd" in run(*daemon.command, status=2).stderr and path.read_text() == later
    path.write_text('{"version": 1, "bo')
    daemon.start()
    (aside,) = daemon.state.glob("*damaged*")
    assert aside.read_text() == '{"version": 1, "bo'
    assert aside.name in berth("status", env=daemon.env).stdout


def test_a_second_daemon_is_refused(daemon, tmp_path):
    assert "another berthd" in run(*daemon.command, status=2).stderr
    assert "cannot listen" in run(*daemon.command, "--state-dir", tmp_path, status=2).stderr
    assert answers(daemon.socket)


def test_a_socket_that_cannot_be_made_is_not_blamed_on_another_daemon(tmp_path):
    (tmp_path / "file").touch()
    result = run(BERTHD, "--socket", tmp_path / "file/socket", "--state-dir", tmp_path, status=2)
    assert "Not a directory" in result.stderr and "Stop" not in result.stderr


def test_only_its_owner_or_root_releases_a_lease(daemon, lease, public):
    need_root()
    for releaser in (60001, 0):
        number = lease(6, user=60001).answer["lease"]
        command = (public / "berth", "release", number)
        assert "not yours" in run(*command, env=daemon.env, user=60002, status=1).stderr
        assert len(daemon.holders()) == 1
        assert "--stop" in run(*command, env=daemon.env, user=releaser, status=1).stderr
        assert len(daemon.holders()) == 1
        run(*command, "--stop", env=daemon.env, user=releaser, status=0)
        assert daemon.holders() == []


def test_clients_trust_only_root_and_themselves(start, public):
    need_root()
    shutil.copy(BERTHD, public)
    start(
        command=(public / "berthd",), env={"XDG_RUNTIME_DIR": public / "run"}, user=60001, cwd="/"
    )
    env = {"BERTH_SOCKET": public / "run/berth/berthd.sock"}
    wait_for(lambda: answers(env["BERTH_SOCKET"]))
    run(public / "berth", "status", env=env, user=60001, status=0)
    assert "trusted" in run(public / "berth", "status", env=env, user=60002, status=1).stderr


def test_only_the_group_may_drop_the_page_cache(start, public):
    need_root()
    # The daemon writes to a file in the kernel's place.
    (public / "written").touch()
    mount = f'mount --bind {public}/written /proc/sys/vm/drop_caches && exec "$@"'
    daemon = Daemon(
        start,
        public / "d",
        config="drop-caches-group: 60100",
        prefix=("unshare", "-m", "sh", "-c", mount, "sh"),
    )
    options = {"env": daemon.env, "user": 60001, "group": 60001}
    refused = run(public / "berth", "drop-caches", extra_groups=[], status=1, **options)
    assert "drop-caches-group" in refused.stderr and (public / "written").read_text() == ""
    run(public / "berth", "drop-caches", extra_groups=[60100], status=0, **options)
    assert (public / "written").read_text() == "3"


@pytest.mark.parametrize(
    "line",
    [
        b"\n",
        b"\xff\xfe\n",
        b"[]\n",
        b'{"op": 5}\n',
        b'{"op": "run"}\n',
        b"[" * 60_000 + b"\n",
        b"x" * 70_000,
        b'{"op": "status", "version": 99}\n',
        b'{"op": "lease", "count": -1}\n',
        b'{"op": "release"}\n',
        b'{"op": "lease", "count": 2, "gpus": ["0000:01:00.0", "0000:01:00.0"]}\n',
    ],
    ids=lambda line: str(line[:20]),
)
def test_a_malformed_request_is_refused(daemon, line):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(daemon.socket))
        connection.sendall(line)
        assert json.loads(connection.makefile().readline())["state"] == "refused"
    assert daemon.holders() == []


def test_one_users_silent_connections_delay_no_other(daemon, public):
    need_root()
    silent = [socket.socket(socket.AF_UNIX) for _ in range(140)]
    for connection in silent:
        connection.connect(str(daemon.socket))
    run(public / "berth", "status", env=daemon.env, user=60001, status=0)
    texts = [json.loads(connection.makefile().readline())["text"] for connection in silent]
    assert "within 2 s" in texts[0] and "128 connections" in texts[-1]


def test_names_stay_text(daemon, lease, public):
    daemon.config.write_text(f"textfile: {public}/berth.prom\n")
    daemon.job.process.send_signal(signal.SIGHUP)
    lease(1, command='a"} 9\nberth_x{\x1b[2J')
    metrics = berth("status", "--format", "prometheus", env=daemon.env).stdout
    assert 'command="a\\"} 9\\\\x0aberth_x{\\\\x1b[2J"} 1\n' in metrics
    wait_for(lambda: (public / "berth.prom").read_text() == metrics)
    for text in (berth("status", env=daemon.env).stdout, daemon.job.err):
        assert "\x1b" not in text and "\nberth_x" not in text and "berth_x" in text


def test_a_bad_config_keeps_the_old_one(start, public):
    daemon = Daemon(start, public / "d", config=f"textfile: {public}/berth.prom\n")
    daemon.config.write_text("drift: report\nadpot: on\n")
    errors = run(BERTHD, "--check-config", "--config", daemon.config, status=2).stderr
    assert "berthd.yaml:2" in errors and "'adopt'" in errors
    daemon.job.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "old config stays" in daemon.job.err)
    assert (public / "berth.prom").exists() and answers(daemon.socket)
    (warning,) = daemon.status()["warnings"]
    assert "old config stays" in warning and "berthd.yaml:2" in warning
    daemon.config.write_text("drift: report\n")
    daemon.job.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.status()["warnings"] == [])


def test_a_rule_with_an_unknown_gpu(daemon, public):
    daemon.config.write_text(f"textfile: {public}/berth.prom\nrules: [{{user: 0, gpus: 6}}]\n")
    refusal = run(*daemon.command, "--check-config", status=2).stderr
    assert "berthd.yaml:2: " in refusal and "has no GPU '6'" in refusal
    daemon.job.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "old config stays" in daemon.job.err)
    (warning,) = daemon.status()["warnings"]
    assert "has no GPU '6'" in daemon.job.err and "has no GPU '6'" in warning
    assert not (public / "berth.prom").exists()
    # At the start there is no old config, and the other GPUs must still be leased.
    daemon.kill()
    daemon.start()
    (warning,) = daemon.status()["warnings"]
    assert "has no GPU '6'" in warning


def test_no_stale_metrics_are_left(start, public):
    daemon = Daemon(start, public / "d", config=f"textfile: {public}/old.prom\n")
    wait_for((public / "old.prom").exists)
    daemon.config.write_text(f"textfile: {public}/new.prom\n")
    daemon.job.process.send_signal(signal.SIGHUP)
    wait_for((public / "new.prom").exists)
    daemon.job.process.terminate()
    daemon.job.finish(0)
    assert list(public.glob("*.prom")) == []


def test_the_example_config(machine, tmp_path):
    example, whole = ROOT / "configs/berthd.yaml", tmp_path / "with-rules.yaml"
    run(BERTHD, "--check-config", "--config", example, status=0)
    whole.write_text(re.sub(r"(?m)^# (?=rules:| )", "", example.read_text()))
    assert "\nrules:" in whole.read_text()
    run(BERTHD, "--check-config", "--config", whole, "--topology", machine.root, status=0)


def test_status_without_a_daemon():
    assert "not running" in berth("status", status=1).stderr


def test_socket_activation_and_notification(start, public):
    need("systemd-socket-activate")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(public / "notify"))
        manager.settimeout(30)
        job = start(
            "-l",
            public / "s",
            "-E",
            f"NOTIFY_SOCKET={public}/notify",
            "-E",
            "JOB_MARK",
            "-E",
            "WATCHDOG_USEC=300000",
            "-E",
            "JOURNAL_STREAM=1:2",
            BERTHD,
            "--state-dir",
            public,
            command=("systemd-socket-activate",),
        )
        assert wait_for(lambda: answers(public / "s"))["schema"] == 1
        assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    job.process.terminate()
    assert "\n<6>serving" in job.finish(0).err and (public / "s").exists()


def test_the_units_are_valid_and_hardened(tmp_path):
    need("systemd-analyze")
    for unit in (ROOT / "systemd").iterdir():
        (tmp_path / unit.name).write_text(
            unit.read_text()
            .replace("=berthd\n", f"={BUILD}/berthd\n")
            .replace("=berthd -", f"={BUILD}/berthd -")
        )
    result = run("systemd-analyze", "verify", *tmp_path.glob("berthd.*"), status=0)
    assert "berthd" not in result.stderr
    run(
        "systemd-analyze",
        "security",
        "--offline=true",
        "--threshold=39",
        tmp_path / "berthd.service",
        status=0,
    )
