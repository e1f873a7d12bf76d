"""Which of a rank's processes get a signal, and that its checkpoint is saved."""

import json
import os
import signal
import subprocess
import time

import pytest
from support import PYTHON, ROOT, SAVER, UNTIL_GO, need_torch, run, saved, wait_for

PROGRAM = " ".join(SAVER)
FILTER = f"{PYTHON} -Suc 'import sys; sys.stdout.writelines(sys.stdin)'"
# Ways in which scripts start their program.
WRAPPERS = {
    "exec": f"exec {PROGRAM}",
    "script": f"{PROGRAM}; true",
    "two shells": f"sh -c '{PROGRAM}; true'; true",
    "exit trap": f"trap 'touch left' EXIT; {PROGRAM}; true",
    "tee": f"{PROGRAM} 2>&1 | tee -a log",
    "two filters": f"{PROGRAM} | cat | sed -u s,x,y,",
    "named pipe": f"mkfifo $RANK; tee -a log <$RANK & {PROGRAM} >$RANK",
    "substitution": f"exec > >({FILTER}); exec {PROGRAM}",
    "fed": f"yes | tr y n | {PROGRAM}",
}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_program_gets_the_signal_once_and_saves(start, tmp_path, wrapper, name):
    job = start("-n", 2, "--grace", "1h", "bash", "-c", WRAPPERS[wrapper]).expect("ready", 2)
    job.signal(signal.Signals[name])
    assert job.finish(128 + signal.Signals[name]).out.count("saved") == 2
    assert saved(tmp_path) == [name] * 2


@pytest.mark.parametrize("wrapper", [*WRAPPERS, "monitor"])
def test_usr1_reaches_the_program_and_ends_nothing(start, tmp_path, wrapper):
    script = WRAPPERS.get(wrapper, f"sleep 600 & {PROGRAM} && kill $! && ! wait $!; [ $? = 0 ]")
    job = start("-n", 2, "bash", "-c", script).expect("ready", 2)
    job.signal(signal.SIGUSR1)
    job.expect("SIGUSR1", 2)
    (tmp_path / "go").touch()
    assert job.finish(0).out.count("SIGUSR1") == 2 and "signal 1" not in job.err


@pytest.mark.parametrize("shell, more", [("sh", ""), ("bash", ""), ("bash", "trap : EXIT")])
def test_a_shell_that_handles_usr1_gets_it_too(start, tmp_path, shell, more):
    script = f"#!/bin/{shell}\n{more}\ntrap 'echo shell' USR1\n{PROGRAM} &\nwait\nwait\n"
    (tmp_path / "rank").write_text(script)
    (tmp_path / "rank").chmod(0o755)
    job = start("-n", 1, "./rank").expect("ready")
    job.signal(signal.SIGUSR1)
    job.expect("shell").expect("SIGUSR1")
    (tmp_path / "go").touch()
    job.finish(0)


def test_an_exit_trap_does_not_hide_a_trap_in_a_sourced_file(start, tmp_path):
    (tmp_path / "traps").write_text("trap 'echo trapped' USR1\n")
    script = "trap : EXIT; . ./traps; echo ready; until [ -e go ]; do sleep 0.01 & wait; done"
    job = start("-n", 1, "bash", "-c", script).expect("ready")
    job.signal(signal.SIGUSR1)
    job.expect("trapped")
    (tmp_path / "go").touch()
    job.finish(0)


def test_usr1_without_a_handler_ends_nothing_and_is_reported(start, tmp_path):
    job = start("-n", 2, "sh", "-c", f"echo ready; {UNTIL_GO}").expect("ready", 2)
    job.signal(signal.SIGUSR1)
    wait_for(lambda: "SIGUSR1 was not passed on to ranks 0-1" in job.err)
    (tmp_path / "go").touch()
    job.finish(0)


def test_usr1_between_attempts_is_reported(start, tmp_path):
    script = "touch ran$BERTH_RANK_ATTEMPT; [ $BERTH_RANK_ATTEMPT = 2 ]"
    # If the pause before the last attempt is over too soon, the check holds its rank back.
    check = f"--health-check=[ ! -e ran1 ] || {UNTIL_GO}"
    job = start("-n", 1, "--max-restarts", 2, check, "sh", "-c", script)
    wait_for(lambda: "restart 2 of 2" in job.err)
    job.signal(signal.SIGUSR1)
    wait_for(lambda: "SIGUSR1 came while no rank was running" in job.err)
    (tmp_path / "go").touch()
    job.finish(0)


def test_both_programs_of_a_pipeline_get_the_signal(start, tmp_path):
    line = f"RANK=0 {PROGRAM} 0.1 | RANK=1 {PROGRAM} 0.5"
    job = start("-n", 1, "--grace", "1h", "sh", "-c", line)
    wait_for(lambda: len(list(tmp_path.glob("ready?"))) == 2)
    job.signal(signal.SIGTERM)
    job.finish(143)
    assert saved(tmp_path) == ["SIGTERM"] * 2


def test_a_program_can_print_and_save_after_the_signal_has_ended_its_reader(start, tmp_path):
    job = start("-n", 1, "--grace", "1h", "sh", "-c", f"{PROGRAM} | cat | {FILTER}")
    job.expect("ready").signal(signal.SIGTERM)
    job.finish(143)
    assert saved(tmp_path) == ["SIGTERM"]


def test_the_ranks_that_had_to_be_killed_are_named(start, tmp_path):
    script = "[ $RANK = 1 ] && trap '' TERM; echo ready; sleep 600"
    job = start("-n", 2, "--grace", 3, "--summary=summary", "sh", "-c", script).expect("ready", 2)
    job.signal(signal.SIGTERM)
    assert "had to kill rank 1," in job.finish(143).err
    assert json.loads((tmp_path / "summary").read_text())["attempts"][0]["killed_ranks"] == [1]


def test_ctrl_c_is_a_keyboard_interrupt(start, tmp_path):
    code = """import time
rows = open("rows.csv", "w")
try: rows.write("1,2"); print("ready"); time.sleep(600)
except KeyboardInterrupt: rows.close()"""
    job = start("-n", 1, PYTHON, "-Sc", code).expect("ready")
    os.killpg(job.process.pid, signal.SIGINT)
    job.finish(130)
    assert (tmp_path / "rows.csv").read_text() == "1,2"


def test_a_program_that_its_script_made_deaf_gets_term(start, tmp_path):
    code = "trap 'echo saved; exit' TERM; echo ready; sleep 600 & wait"
    for line, number in (
        (f'sh -c "{code}"', signal.SIGINT),
        (f'nohup sh -c "{code}"', signal.SIGHUP),
    ):
        job = start("-n", 1, "--grace", "1h", "sh", "-c", line + " & wait").expect("ready")
        job.signal(number)
        assert job.finish(128 + number).out == "ready\nsaved\n"


def test_a_child_gets_the_signal_at_once_though_its_parent_ignores_it(start):
    code = """import signal, subprocess
signal.signal(signal.SIGTERM, lambda *_: None)
subprocess.run(["sh", "-c", "trap 'echo told; exit' TERM; echo ready; sleep 600 & wait"])"""
    job = start("-n", 1, "--grace", "1h", PYTHON, "-Sc", code).expect("ready")
    job.signal(signal.SIGTERM)
    assert job.finish(143).out == "ready\ntold\n"


@pytest.mark.parametrize("child", ["'sleep', '100'", "'sh', '-c', 'sleep 100; true'"])
def test_a_leftover_that_never_reads_its_pipe_is_no_filter(start, child):
    code = f"import subprocess; subprocess.Popen([{child}], stdin=subprocess.PIPE)"
    assert start("-n", 1, "--grace", "1h", PYTHON, "-Sc", code).finish(0).err == ""


def test_a_child_that_is_fed_through_a_pipe_is_no_filter(start):
    code = """import subprocess, time
child = subprocess.Popen(["sleep", "600"], stdin=subprocess.PIPE)
print("ready"); time.sleep(600)"""
    job = start("-n", 1, "--grace", "1h", PYTHON, "-Sc", code).expect("ready")
    job.signal(signal.SIGTERM)
    job.finish(143)


@pytest.mark.parametrize("victim", ["berth", "berth-keeper", "berth-agent"])
@pytest.mark.parametrize("wrapper", ["exec", "tee"])
def test_ranks_can_print_and_save_when_one_of_berths_processes_is_killed(
    start, tmp_path, victim, wrapper
):
    job = start("-n", 2, "--grace", "1h", "bash", "-c", WRAPPERS[wrapper]).expect("ready", 2)
    os.kill(job.named(victim)[0], signal.SIGKILL)
    job.vanish()
    assert saved(tmp_path) == ["SIGTERM"] * 2


def test_a_reader_that_has_stopped_does_not_cost_the_checkpoint(start, tmp_path):
    script = "trap 'seq 500000; touch saved0; exit' TERM; touch ready; sleep 600 & wait"
    job = start("-n", 1, "--grace", 20, "sh", "-c", script, stdout=subprocess.PIPE)
    wait_for((tmp_path / "ready").exists)
    job.signal(signal.SIGTERM)
    job.finish(143)
    assert saved(tmp_path) == [""]


def test_a_signal_that_systemd_sends_to_every_process_is_not_repeated(start, tmp_path):
    job = start("-n", 2, *SAVER, 1.5).expect("ready", 2)
    pids = [pid for pid, name in job.survivors().items() if name != "pt_data_worker"]
    code = f"""import os, time
open("/proc/self/comm", "w").write("systemd")
for pid in {pids}: os.kill(pid, 15)
time.sleep(600)"""
    start(command=(PYTHON, "-Sc", code))
    job.finish(0)
    assert saved(tmp_path) == ["SIGTERM"] * 2


def test_time_in_which_the_whole_job_stood_still_counts_against_nobody(start, tmp_path):
    limits = ("--stall-timeout", 6, "--timeout", 7)
    script = f"trap 'echo heard' USR1; echo ready; {UNTIL_GO}"
    job = start("-n", 2, *limits, "sh", "-c", script).expect("ready", 2)
    with job.paused():
        time.sleep(7.5)  # The pause outlasts both limits.
    # The head looks at its limits between passing the signal on and printing the answers.
    job.signal(signal.SIGUSR1)
    job.expect("heard", 2)
    (tmp_path / "go").touch()
    job.finish(0)


@pytest.mark.heavy
@pytest.mark.parametrize("script", ['exec "$@"', '"$@" | tee log; true'])
def test_a_pytorch_training_with_workers_saves_on_term(start, tmp_path, script):
    need_torch()
    job = start("-n", 2, "sh", "-c", script, "sh", PYTHON, ROOT / "tests/programs/loader.py")
    job.expect("ready", 2).signal(signal.SIGTERM)
    assert "Traceback" not in job.finish(143).err
    run(
        PYTHON,
        "-c",
        "import torch; torch.load('saved0'); torch.load('saved1')",
        cwd=tmp_path,
        status=0,
    )
