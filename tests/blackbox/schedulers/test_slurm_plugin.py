"""The Slurm plugin, built against each tested Slurm. test_lines_vm.py checks its placement."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from installs import compile_mpi, compile_plugin
from labs import SLURMS
from support import BERTH, FAMILY, NOBODY, family, lines, own_cores, places, wait_for

SHOW = "echo $SLURM_PROCID $(grep Cpus_allowed_list /proc/self/status | cut -f2) $BERTH_RANK_CPUS"
WRAPPER = """#!/bin/sh
ulimit -c 0
id -u >>{folder}/users
case $FAULT in crash) kill -SEGV $$ ;; hang) exec sleep 600 ;; half) printf 'c0\\0'; exit ;; esac
exec {folder}/real "$@"
"""


@pytest.fixture(scope="module")
def public():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(BERTH, folder / "real")
        (folder / "wrapper").write_text(WRAPPER.format(folder=folder))
        (folder / "wrapper").chmod(0o755)
        (folder / "users").touch()
        (folder / "users").chmod(0o666)
        yield folder


@pytest.fixture(scope="module", params=SLURMS)
def lab(request, open_lab, public):
    own_cores(2)
    plugin = compile_plugin(request.param, public)
    prefix = public / f"moved-{request.param}"
    for folder in ("bin", "lib/berth"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "bin/berth").symlink_to(public / "wrapper")
    line = f"required {shutil.copy(plugin, prefix / 'lib/berth')} timeout=5"
    lab = open_lab("slurm", 2, request.param, SLURM_LAB_PLUGIN=line)
    lab.folder.parent.chmod(0o755)
    return lab


def placed(lab, *line, **options):
    """Whether the plugin has placed each task of a line."""
    output = lab.run(*line, "/bin/sh", "-c", SHOW, **options).stdout
    rows = [row.split() for row in lines(output)]
    assert rows and all(row[1] == row[-1] for row in rows)
    return [len(row) == 3 for row in rows]


def test_a_plain_srun_gets_the_placement_of_berth_exec_and_no_other_variable(lab):
    line = ("srun", "-N2", "-n4", "--gpus-per-node=2")
    with_exec = lab.run(*line, BERTH, "exec", "-q", "sh", "-c", SHOW).stdout
    result = lab.run(*line, "sh", "-c", SHOW)
    assert lines(result.stdout) == lines(with_exec) and result.stderr == ""

    def variables(choice):
        job = ("srun", "-n1", "--gpus-per-node=2", f"--berth={choice}", "env")
        pairs = (row.split("=", 1) for row in lab.run(*job).stdout.splitlines() if "=" in row)
        return {name: value for name, value in pairs if "SLURM" not in name}

    on, off = variables("on"), variables("off")
    changed = {name for name in {*on, *off} if on.get(name) != off.get(name)}
    assert changed and all(name.startswith("BERTH_RANK_") for name in changed)
    assert "BERTH_RANK_DEVICES" not in changed
    assert variables("--omp-threads 3")["OMP_NUM_THREADS"] == "3"


@pytest.mark.parametrize(
    "line",
    [
        "srun -n2 --berth=off",
        "srun -n2 --cpu-bind=cores",
        "srun -n2 --cpu-bind none --export=NONE",
        "env SLURM_CPU_BIND=cores srun -n2",
        "salloc -Q -n2 --berth=off srun",
    ],
)
def test_it_stands_aside(lab, line):
    assert placed(lab, *line.split()) == [False, False]


def test_it_stands_aside_for_a_batch_script_and_a_terminal_but_not_for_their_steps(lab, public):
    script = f"{SHOW}; srun -n2 sh -c '{SHOW}'"
    job = lab.run("sbatch", "--parsable", "-n2", "-o", "out", "--wrap", script, cwd=public).stdout
    wait_for(lambda: not lab.run("squeue", "-h", "-j", job.strip()).stdout)
    assert [len(row.split()) for row in (public / "out").read_text().splitlines()] == [2, 3, 3]
    at_a_terminal = ("python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])", "srun", "--pty")
    assert placed(lab, *at_a_terminal) == [False]
    assert placed(lab, *at_a_terminal, "srun", "--overlap") == [True]


def test_an_argument_of_the_program_is_not_taken_for_sruns(lab):
    result = lab.run("srun", "-n1", "sh", "-c", SHOW, "--cpu-bind=none")
    assert len(result.stdout.split()) == 3


def test_berths_own_steps_are_not_planned_twice(lab, public):
    before = (public / "users").read_text()
    lab.run("salloc", "-Q", "-N1", "-n2", BERTH, "run", "true")
    direct = lab.run("srun", "-N1", "-n2", BERTH, "exec", "-q", "sh", "-c", SHOW).stdout
    assert (public / "users").read_text() == before
    wrapped = lab.run("srun", "-N1", "-n2", "env", BERTH, "exec", "-q", "sh", "-c", SHOW).stdout
    assert lines(wrapped) == lines(direct)
    narrow = ("srun", "-n1", "-c2", "--berth=--cores-per-rank 1", "env", BERTH, "run", "-q", "-n2")
    assert lines(lab.run(*narrow, "printenv", "BERTH_RANK_CPUS").stdout) == sorted(
        row.split()[1] for row in lines(direct)
    )


@pytest.mark.parametrize(
    "fault, choice, cause",
    [
        ("crash", "on", "no answer"),
        ("half", "on", "no answer"),
        ("hang", "on", "in time"),
        ("", "--cores-per-rank 999", "999"),
        ("", "--nonsense", "--nonsense"),
    ],
)
def test_when_berth_fails_the_tasks_start_as_they_would_have(lab, fault, choice, cause):
    line = ("srun", "-N1", "-n2", "sh", "-c", SHOW)
    without = lab.run(line[0], "--berth=off", *line[1:]).stdout
    result = lab.run(line[0], f"--berth={choice}", *line[1:], env={"FAULT": fault})
    assert lines(result.stdout) == lines(without)
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("berth: warning: tasks on node1") and cause in warning


def test_berth_runs_as_the_jobs_user(lab, public):
    (public / "users").write_text("")
    assert placed(lab, *NOBODY, "srun", "-N1", "-n2", cwd=public) == [True, True]
    assert (public / "users").read_text().split() == ["65534"] * 2


def test_helpers_are_placed_and_ps_knows_the_tasks(lab, start):
    job = start(*FAMILY, "helper", command=(*lab.prefix, "srun", "-N1", "-n2"), env={"RANK": 0})
    job.expect("\n", 2)
    helper = lab.outer_pid(family(job, 1)[0, "helper"])
    wait_for(lambda: [len(cpus) for cpus, _ in places(helper)] == [len(set.union(*own_cores(2)))])
    ranks = json.loads(lab.berth("ps", "--format=json").stdout)["ranks"]
    assert [rank["rank"] for rank in ranks] == [0, 1]
    lab.cancel_jobs()


def test_an_mpi_job_runs(lab, public):
    program = compile_mpi("allreduce.c", "mpich-5", public)
    output = lab.run("srun", "-N2", "-n4", "--mpi=pmi2", program).stdout
    assert output.count(" of 4 ") == 4
