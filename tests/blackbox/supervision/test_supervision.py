"""The life of a job on one node: how it ends, and that nothing is left of it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import (
    BERTH,
    ESCAPING,
    PYTHON,
    UNTIL_GO,
    berth,
    lines,
    need_root,
    proc,
    state,
    wait_for,
    wait_until_asleep,
)

WAIT = "sleep 600 & wait"
# A grace period that no test could sit out shows that none is spent.
NO_WAITING = ("--grace", "1h")


def sh(script):
    return "sh", "-c", script


def escaped(job, ranks=2):
    wait_for(lambda: len(job.expect("ready", ranks).named("sleep")) >= 4 * ranks)
    return job


def test_the_first_failure_is_the_status_and_the_message(start, tmp_path):
    job = start(
        "-n",
        3,
        *NO_WAITING,
        "--summary",
        "summary.json",
        *sh(
            f"""
        trap 'echo rank $RANK got TERM; exit 9' TERM
        echo ready; {UNTIL_GO}
        if [ $RANK = 1 ]; then seq 50 >&2; echo "pid $$" >&2; exit 7; fi; {WAIT}"""
        ),
    )
    job.expect("ready", 3)
    (tmp_path / "go").touch()
    job.finish(7)
    assert "rank 0 got TERM" in job.out and "rank 2 got TERM" in job.out
    summary = json.loads((tmp_path / "summary.json").read_text())
    first = summary["first_failure"]
    assert (
        f"rank 1 on {os.uname().nodename} (pid {first['pid']}, CPUs {first['cpus']}) "
        "exited with status 7"
    ) in job.err
    assert f"| 50\nberth:         | pid {first['pid']}\n" in job.err and "| 1\n" not in job.err
    assert (summary["status"], first["last_stderr"][-2]) == (7, "50")
    assert [(rank["status"], rank["stopped_by_berth"]) for rank in summary["ranks"]] == [
        (9, True),
        (7, False),
        (9, True),
    ]


def test_the_first_of_two_deaths_counts_even_if_the_agent_sees_both_at_once(start):
    job = start("-n", 2, *sh("echo $RANK $$; exec sleep 600")).expect("\n", 2)
    pids = [int(line.split()[1]) for line in lines(job.out)]
    (agent,) = job.named("berth-agent")
    os.kill(agent, signal.SIGSTOP)
    wait_for(lambda: state(agent) == "T")
    for pid, number in ((pids[1], signal.SIGKILL), (pids[0], signal.SIGHUP)):
        os.kill(pid, number)
        wait_for(lambda: state(pid) == "Z")
    os.kill(agent, signal.SIGCONT)
    assert "rank 1 " in job.finish(137).err and "SIGKILL" in job.err


def test_the_summary_has_what_each_rank_used(tmp_path):
    berth(
        "run",
        "-n",
        1,
        "--summary",
        tmp_path / "s",
        PYTHON,
        "-c",
        "import time; x = b'x' * (100 << 20); time.sleep(0.1)",
    )
    summary = json.loads((tmp_path / "s").read_text())
    (rank,) = summary["ranks"]
    assert (summary["schema"], summary["ending"], summary["first_failure"]) == (1, "success", None)
    assert rank["peak_memory_bytes"] > 100 << 20 and rank["wall_seconds"] >= 0.1
    assert rank["voluntary_context_switches"] > 0


@pytest.mark.parametrize("option", ["--summary", "--log-dir"])
def test_a_place_that_cannot_be_written_is_refused_first(option):
    result = berth("run", option, "/proc/nowhere/x", "echo", "started", status=125)
    assert "/proc/nowhere/x" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139)])
def test_nothing_survives_the_ranks(start, tmp_path, ending, status):
    job = escaped(start("-n", 2, *NO_WAITING, *sh(f"{ESCAPING} {UNTIL_GO}; {ending}")))
    (tmp_path / "go").touch()
    job.finish(status)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_nothing_survives_a_signal(start, name):
    job = escaped(start("-n", 2, *NO_WAITING, *sh(ESCAPING + WAIT)))
    job.signal(signal.Signals[name])
    assert name in job.finish(128 + signal.Signals[name]).err


def test_nothing_survives_the_time_limit(start):
    job = start("-n", 2, *NO_WAITING, "--timeout", "0.5s", *sh(ESCAPING + WAIT))
    assert "--timeout" in job.finish(124).err


def test_nothing_survives_a_closed_pipe(start):
    job = start("-n", 2, *NO_WAITING, *sh(ESCAPING + "yes"), stdout=subprocess.PIPE)
    job.process.stdout.readline()
    job.process.stdout.close()
    job.finish(141)


@pytest.mark.parametrize(
    "victims",
    [
        ["berth"],
        ["berth-agent"],
        ["berth-keeper"],
        ["berth-keeper", "berth-agent"],
        ["berth", "berth-agent"],
        ["berth", "berth-keeper"],
    ],
    ids="+".join,
)
def test_nothing_survives_kill_9_and_all_get_term_first(start, tmp_path, victims):
    script = f"""exec 2>&-; setsid sh -c 'trap "touch helper$RANK; exit" TERM; echo set; {WAIT}' &
                 trap 'touch rank$RANK; exit' TERM; {ESCAPING} {WAIT}"""
    job = escaped(start("-n", 2, *NO_WAITING, *sh(script))).expect("set", 2)
    (keeper,) = job.named("berth-keeper")
    pids = [job.named(name)[0] for name in victims]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, number)
    if "berth" in victims:
        job.vanish()
    else:
        assert "was killed" in job.finish(125).err
    assert all((tmp_path / name).exists() for name in ("rank0", "rank1", "helper0", "helper1"))
    assert not list(Path("/dev/shm").glob(f"berth-*-{keeper}"))


def test_ranks_get_term_even_if_the_head_runs_before_its_killed_agent_is_gone(start, tmp_path):
    """On one CPU, the head displaces an agent of the idle class as soon as its stream closes."""
    script = f"exec 2>&-; trap 'touch rank$RANK; exit' TERM; echo ready; {WAIT}"
    job = start("-n", 2, *NO_WAITING, *sh(script)).expect("ready", 2)
    head, keeper, agent = (job.named(name)[0] for name in ("berth", "berth-keeper", "berth-agent"))
    for pid in (head, agent):
        os.sched_setaffinity(pid, {min(os.sched_getaffinity(0))})
    os.sched_setscheduler(agent, os.SCHED_IDLE, os.sched_param(0))
    os.kill(agent, signal.SIGSTOP)
    os.kill(keeper, signal.SIGKILL)
    wait_for(lambda: not job.named("berth-keeper"))
    os.kill(agent, signal.SIGKILL)
    with contextlib.suppress(AssertionError):  # On a busy machine it would never get to end.
        wait_for(lambda: state(agent) in ("Z", ""), 5)
    with contextlib.suppress(ProcessLookupError):
        os.sched_setscheduler(agent, os.SCHED_OTHER, os.sched_param(0))
    job.finish(125)
    assert (tmp_path / "rank0").exists() and (tmp_path / "rank1").exists()


def test_ranks_end_even_if_all_of_berth_is_killed(start):
    job = start("-n", 2, *sh("echo ready; exec sleep 600")).expect("ready", 2)
    job.kill_berth()
    job.vanish()


def test_only_the_head_shows_the_jobs_command_line(start):
    """`pkill -9 -f train.py` must leave the keeper and the agent to clean up."""
    job = start("-n", 1, *sh("echo ready; exec sleep 600")).expect("ready")
    for name in ("berth-keeper", "berth-agent"):
        assert proc(job.named(name)[0], "cmdline").rstrip(b"\0") == b"berth\0agent"


@pytest.mark.parametrize("pmi", ["auto", "none"])
def test_an_idle_job_sets_no_timer(start, pmi):
    job = start("-n", 8, "--pmi", pmi, "sleep", 600)
    wait_for(lambda: len(job.named("sleep")) == 8)
    pids = [pid for pid, name in job.survivors().items() if name.startswith("berth")]
    assert len(pids) == 3

    def switches():
        """Of berth's own threads. The others are libpmix's, which may wake up."""
        statuses = b"".join(proc(pid, "status") for pid in pids)
        return [line for line in statuses.splitlines() if b"ctxt_switches" in line]

    def sleeps_on():
        before = switches()
        time.sleep(2.2)  # This is the interval over which wake-ups are counted.
        return switches() == before

    wait_for(sleeps_on, 10)


def test_an_ordinary_user_without_a_cgroup_leaves_nothing(start):
    need_root()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        job = start(
            "-n",
            2,
            "--grace",
            0.2,
            *sh(f"trap '' TERM; {ESCAPING} {WAIT}"),
            cwd=folder,
            command=(shutil.copy(BERTH, folder), "run"),
            user="nobody",
            group=65534,
        )
        assert b"/berth-" not in proc(escaped(job).named("sleep")[0], "cgroup")
        job.signal(signal.SIGTERM)
        job.finish(143)


def test_a_rank_that_keeps_forking_is_caught(start):
    job = start("-n", 2, *NO_WAITING, *sh("echo ready; while :; do (setsid sleep 600 &); done"))
    job.expect("ready", 2).signal(signal.SIGTERM)
    job.finish(143)


def test_a_stopped_rank_still_gets_term(start):
    job = start("-n", 1, *NO_WAITING, *sh("echo $$; kill -STOP $$")).expect("\n")
    wait_for(lambda: state(int(job.out)) == "T")
    job.signal(signal.SIGTERM)
    job.finish(143)


def test_another_job_of_the_same_script_is_untouched(start):
    first, second = (escaped(start("-n", 2, *sh(ESCAPING + WAIT))) for _ in "ab")
    # The subshells of the double fork have to end first, and each exec has to be over.
    wait_for(lambda: len(second.named("sleep")) == 10)
    wait_until_asleep(second.processes())
    before = set(second.survivors())
    os.killpg(first.process.pid, signal.SIGINT)
    first.finish(130)
    assert before <= set(second.processes())


def test_the_background_job_of_a_shell_that_became_berth_is_untouched(start):
    job = start(command=sh(f"sleep 600 & exec {BERTH} run true"))
    assert job.process.wait() == 0
    assert wait_for(lambda: job.named("sleep"))


def test_ranks_have_the_grace_period_to_save_their_work(start, tmp_path):
    job = start(
        "-n",
        2,
        *NO_WAITING,
        *sh(
            f"""
        trap 'echo saving; sh -c "{UNTIL_GO}; echo saved"; exit' TERM; echo ready; {WAIT}"""
        ),
    )
    job.expect("ready", 2).signal(signal.SIGTERM)
    wait_for(lambda: "Ctrl-C kills it now" in job.err)
    job.signal(signal.SIGTERM)
    (tmp_path / "go").touch()
    assert lines(job.finish(143).out) == sorted(["ready", "saving", "saved"] * 2)


def test_a_second_interrupt_kills(start):
    job = start(
        "-n",
        2,
        *NO_WAITING,
        *sh("trap 'sleep 0.1; echo busy; sleep 600' INT; " f"echo ready; {WAIT}"),
    )
    job.expect("ready", 2).signal(signal.SIGINT)
    job.expect("busy", 2).signal(signal.SIGINT)
    job.finish(130)


def test_kill_follows_the_grace_period(start, tmp_path):
    job = start(
        "-n",
        2,
        "--grace",
        0.3,
        "--summary",
        "s",
        *sh(
            f"""
        trap '' TERM; if [ $RANK = 0 ]; then touch go; {WAIT}; fi; {UNTIL_GO}; exit 7"""
        ),
    )
    job.finish(7)
    stubborn, failed = json.loads((tmp_path / "s").read_text())["ranks"]
    assert stubborn["signal"] == "SIGKILL" and stubborn["ended"] - failed["ended"] >= 0.3


def test_user_signals_reach_each_rank_once(start, tmp_path):
    job = start("-n", 2, *sh(f"trap 'echo one' USR1; trap 'echo two' USR2; echo ready; {UNTIL_GO}"))
    job.expect("ready", 2).signal(signal.SIGUSR1)
    job.expect("one", 2).signal(signal.SIGUSR2)
    job.expect("two", 2)
    (tmp_path / "go").touch()
    assert lines(job.finish(0).out) == sorted(["ready", "one", "two"] * 2)


def test_nohup_is_respected(start, tmp_path):
    job = start(
        "-n",
        1,
        *sh(f"trap 'echo alive' USR1; echo ready; {UNTIL_GO}"),
        command=("nohup", BERTH, "run"),
    )
    job.expect("ready").signal(signal.SIGHUP)
    job.signal(signal.SIGUSR1)
    job.expect("alive")
    (tmp_path / "go").touch()
    job.finish(0)


def test_ranks_keep_ignored_signals_and_block_none():
    def arrange():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])

    result = berth("run", "-n", 1, "grep", "^Sig[BI]", "/proc/self/status", preexec_fn=arrange)
    blocked, ignored = (int(line.split()[1], 16) for line in result.stdout.splitlines())
    assert (blocked, ignored) == (0, 1 << signal.SIGHUP - 1 | 1 << signal.SIGCHLD - 1)


def test_a_kill_under_strict_memory_binding_mentions_the_policy():
    errors = {
        policy: berth("run", "-n", 1, "--mem", policy, *sh("kill -9 $$"), status=137).stderr
        for policy in ("bind", "preferred")
    }
    assert "memory policy was bind" in errors["bind"] and "policy" not in errors["preferred"]
    assert "OOM" not in errors["bind"]


def test_restarts_are_whole_and_on_fresh_ports(start, tmp_path):
    job = start(
        "-n",
        2,
        "--max-restarts",
        5,
        "--summary",
        "s",
        "--log-dir",
        "logs",
        *sh(
            """
        n=$BERTH_RANK_ATTEMPT; echo $n $TORCHELASTIC_RESTART_COUNT $MASTER_PORT; touch up$RANK.$n
        until [ -e up0.$n ]; do sleep 0.01; done
        if [ $n -lt 2 ]; then [ $RANK = 1 ] && exit 4; sleep 600; fi"""
        ),
    )
    rows = [line.split() for line in job.finish(0).out.splitlines()]
    assert [row[:2] for row in rows] == [[n, n] for n in "001122"]
    assert len({row[2] for row in rows}) == 3
    summary = json.loads((tmp_path / "s").read_text())
    assert [attempt["status"] for attempt in summary["attempts"]] == [4, 4, 0]
    assert len(list(tmp_path.glob("logs/*.log"))) == 6


def test_restarts_run_out():
    result = berth("run", "-n", 1, "--max-restarts", 2, *sh("echo x; exit 5"), status=5)
    assert result.stdout == "x\n" * 3


def test_no_restart_follows_a_signal_or_the_time_limit(start):
    job = start("-n", 1, "--max-restarts", 9, *sh(f"echo ready; {WAIT}")).expect("ready")
    job.signal(signal.SIGTERM)
    assert job.finish(143).out == "ready\n"
    assert (
        "restart"
        not in berth("run", "--max-restarts", 9, "--timeout", 0.2, "sleep", 600, status=124).stderr
    )


def test_a_stall_reports_each_ranks_state(start):
    job = start(
        "-n",
        3,
        "--stall-timeout",
        4,
        *sh("case $RANK in 0) exec sleep 600;; 1) kill -STOP $$;; esac"),
    )
    said = job.finish(124).err
    assert "sleep (pid" in said and "is sleeping" in said
    assert re.search(r"Suspect: rank 1 on \S+ had been stopped", said) and "rank 2: ended" in said


def test_one_rank_that_writes_keeps_the_job_from_stalling():
    berth(
        "run",
        "-n",
        2,
        "--stall-timeout",
        4,
        "--output-ranks",
        0,
        *sh(
            "if [ $RANK = 0 ]; then sleep 5; else for i in $(seq 50); do echo; sleep 0.1; done; fi"
        ),
    )


def test_a_failure_is_announced_while_stdout_is_blocked(start):
    job = start("-n", 1, *sh("head -c 150000 /dev/zero; exit 3"), stdout=subprocess.PIPE)
    wait_for(lambda: "status 3" in job.err)
    job.signal(signal.SIGTERM)
    assert "of output is lost" in job.finish(3).err
