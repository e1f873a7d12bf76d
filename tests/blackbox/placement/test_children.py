"""The processes inside a rank: helpers use idle cores and give way, and nothing else is touched."""

import json
import os
import signal

import pytest
from daemons import Daemon, with_gpus
from installs import frameworks
from support import (
    BERTH,
    FAMILY,
    NOBODY,
    PYTHON,
    ROOT,
    berth,
    family,
    ids,
    job_of,
    need_root,
    own_cores,
    places,
    report,
    run,
    signal_all,
    unwrapped,
    wait_for,
)

BASE = os.getpriority(os.PRIO_PROCESS, 0)
LOW = min(BASE + 10, 19)

LOADER = """
import os, time, torch
class Samples(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, index):
        while os.getpriority(os.PRIO_PROCESS, 0) == base: time.sleep(0.01)
        return len(os.sched_getaffinity(0))
base = os.getpriority(os.PRIO_PROCESS, 0)
if __name__ == "__main__":
    for start in "fork", "fork", "spawn", "forkserver":
        loader = torch.utils.data.DataLoader(
            Samples(), num_workers=2, multiprocessing_context=start)
        print(*(int(count) for count in loader))
    assert os.getpriority(os.PRIO_PROCESS, 0) == base
""".replace("base = os.getpriority(os.PRIO_PROCESS, 0)", f"base = {BASE}")
OTHER_HELPERS = """
import os, time, torch, torch.distributed.checkpoint as checkpoint
from torch._inductor.compile_worker.subproc_pool import SubprocPool
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType
if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    pool = SubprocPool(2)
    print(os.environ["RANK"], "compiler", pool.submit(os.getpid).result())
    kind = AsyncCheckpointerType.PROCESS
    state = {"a": torch.ones(1)}
    checkpoint.async_save(state, checkpoint_id="c", async_checkpointer_type=kind).result()
    print(os.environ["RANK"], "writer", torch.multiprocessing.active_children()[0].pid)
    time.sleep(600)
"""


@pytest.fixture
def cores():
    """The CPUs of two ranks, and of the whole job."""
    first, second = own_cores(2)[:2]
    return first, second, first | second


def two_ranks(cores):
    return "-n", 2, "--gpus", 0, "--cpus", ",".join(map(str, cores[2]))


def wait_until_placed(pid, cpus, nice=LOW):
    wait_for(lambda: places(pid) == {(frozenset(cpus), nice)})


def stays(pid, cpus):
    return places(pid) == {(frozenset(cpus), BASE)}


def test_every_thread_of_a_helper_is_placed_and_no_other_process_is(start, cores):
    job = start(*two_ranks(cores), *FAMILY, "plain", "root:pt_data_worker", "helper")
    pids = family(job, 6)
    for rank in (0, 1):
        wait_until_placed(pids[rank, "helper"], cores[2])
        assert stays(pids[rank, "plain"], cores[rank])
        assert stays(pids[rank, "pt_data_worker"], cores[rank])


def test_a_helper_that_comes_later_is_placed_too(start, cores, tmp_path):
    job = start(*two_ranks(cores), *FAMILY, "pt_data_worker", "wait", "helper")
    wait_until_placed(family(job, 2)[1, "pt_data_worker"], cores[2])
    (tmp_path / "go").touch()
    wait_until_placed(family(job, 4)[0, "helper"], cores[2])


@pytest.mark.parametrize("wrapper", [(), ("timeout", 600)])
def test_a_trainer_behind_a_wrapper_is_never_lowered(start, cores, tmp_path, wrapper):
    (tmp_path / "berth.yaml").write_text("helpers:\n  - program: family.py\n")
    line = ("sh", "-c", '"$@"; exit', "sh", *wrapper, *FAMILY, "root:trainer", "plain")
    pids = family(start(*two_ranks(cores), "--config", "berth.yaml", *line), 4)
    wait_until_placed(pids[0, "plain"], cores[2])
    assert stays(pids[0, "trainer"], cores[0])


def test_an_inner_berth_decides_for_its_own_ranks(start, cores):
    inner = (BERTH, "run", "--standalone", "-n1", "--place-children=off", *FAMILY, "helper")
    line = ("sh", "-c", '"$@" & ' + " ".join(map(str, FAMILY)) + " wait pinned", "sh", *inner)
    job = start("-n", 1, *two_ranks(cores)[2:], *line)
    helper = family(job, 1)[0, "helper"]
    (job.paths[0].parent / "go").touch()
    later = family(job, 2)[0, "pinned"]
    wait_for(lambda: {nice for _, nice in places(later)} == {LOW})
    assert {nice for _, nice in places(helper)} == {LOW - 10}


def test_the_config_names_more_helpers(start, cores, tmp_path):
    (tmp_path / "berth.yaml").write_text("helpers: [{name: 'saver*'}]\n")
    pids = family(start(*two_ranks(cores), "--config", "berth.yaml", *FAMILY, "other", "saver1"), 4)
    wait_until_placed(pids[0, "saver1"], cores[2])
    assert stays(pids[0, "other"], cores[0])
    (tmp_path / "berth.yaml").write_text("helpers:\n  - name: '*'\n")
    refusal = berth("plan", "--config", tmp_path / "berth.yaml", status=2).stderr
    assert "berth.yaml:2" in refusal and "only helpers" in refusal


def test_a_helper_that_has_chosen_its_cpus_keeps_them(start, cores):
    options = ("-n", 1, *two_ranks(cores)[2:])
    pid = family(start(*options, *FAMILY, "pinned"), 1)[0, "pinned"]
    wait_for(lambda: {nice for _, nice in places(pid)} == {LOW})
    assert os.sched_getaffinity(pid) == {max(cores[2])}


def test_helpers_stay_within_the_jobs_cpus_and_their_ranks_numa_nodes():
    def helpers(*line):
        plan = report("plan", "--topology", "dgx-h100", "--smt", "off", *line)
        return [rank["env"]["BERTH_RANK_CHILD_CPUS"] for rank in plan["ranks"]]

    assert helpers() == ["0-55"] * 4 + ["56-111"] * 4
    assert helpers("-n", 2) == ["0-27"] * 2
    assert helpers("-n", 2, "--cores-per-rank", 2) == ["0-1,14-15"] * 2
    assert helpers("-n", 1, "--gpus", 2) == ["0-27;0-13;14-27"]
    for option in ("--place-children", "--bind"):
        assert helpers("-n", 2, option, "off") == [""] * 2


def test_under_exec_a_placer_lasts_as_long_as_its_task_and_is_not_its_child(start, cores):
    task = {"LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}
    job = start(*two_ranks(cores)[2:], *FAMILY, "helper", command=(BERTH, "exec"), env=task)
    helper = family(job, 1)[1, "helper"]
    wait_until_placed(helper, cores[2])
    pid = job.process.pid
    assert open(f"/proc/{pid}/task/{pid}/children").read().split() == [str(helper)]
    (placer,) = job.named("berth-placer")
    os.kill(placer, signal.SIGUSR1)
    assert job.named("berth-placer") == [placer]
    job.process.kill()
    wait_for(lambda: not job.named("berth-placer"))


@pytest.mark.parametrize("line", [("sleep", 600), ("--place-children=off", *FAMILY)])
def test_a_task_with_nothing_to_place_has_no_placer(start, line):
    job = start(*line, command=(BERTH, "exec"), env={"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1})
    wait_for(lambda: job.processes().get(job.process.pid, "berth") != "berth")
    assert len(job.processes()) == 1


@pytest.mark.parametrize("launcher", ["run", "exec"])
def test_under_slurm(start, open_lab, cores, launcher):
    lab = open_lab("slurm", 2)
    first = {"run": "salloc", "exec": "srun"}[launcher]
    job = start(*FAMILY, "helper", command=(*lab.prefix, first, "-N1", "-n2", BERTH, launcher))
    for pid in family(job, 2).values():
        wait_until_placed(lab.outer_pid(pid), cores[2])
    lab.cancel_jobs()
    wait_for(lambda: not job.named("berth-placer"))


def test_ps_shows_each_process_and_takes_no_helper_for_a_stray(start, cores):
    job = start(*two_ranks(cores), *FAMILY, "helper", "plain")
    pids = family(job, 4)
    for rank in (0, 1):
        wait_until_placed(pids[rank, "helper"], cores[2])

    def seen():
        ranks = report("ps", job_of(pids[0, "plain"]), status=None)["ranks"]
        return next(r for r in ranks if pids[0, "plain"] in [each["pid"] for each in r["places"]])

    rank = seen()
    assert rank["problems"] == [] and ids(rank["actual_cpus"]) == cores[0]
    assert [each["placed_as"] for each in rank["places"]] == ["rank", "helper", "rank"]
    table = unwrapped(berth("ps", rank["job"]).stdout)
    assert f"0 pt_data_worker {pids[0, 'helper']} helper" in table
    os.sched_setaffinity(pids[0, "plain"], cores[1])
    assert seen()["problems"] == ["outside-plan"]


def test_drift_repair_leaves_helpers_where_they_are(start, cores, tmp_path_factory):
    need_root()
    gpus = with_gpus(tmp_path_factory.mktemp("g") / "gpus", 2)
    daemon = Daemon(start, tmp_path_factory.mktemp("d"), config="drift: repair", prefix=gpus)
    job = start(*FAMILY, "helper", "root:trainer", command=(*gpus, BERTH, "run"), env=daemon.env)
    pids = family(job, 4)
    own = os.sched_getaffinity(pids[0, "trainer"])
    wide = own | os.sched_getaffinity(pids[1, "trainer"])
    wait_until_placed(pids[0, "helper"], wide)
    os.sched_setaffinity(pids[0, "trainer"], wide)
    wait_for(lambda: os.sched_getaffinity(pids[0, "trainer"]) == own)
    assert places(pids[0, "helper"]) == {(frozenset(wide), LOW)}


@pytest.mark.heavy
def test_real_loaders_of_each_epoch_and_start_method(cores, tmp_path):
    (tmp_path / "loader.py").write_text(LOADER)
    line = (*two_ranks(cores), frameworks() / "python3", tmp_path / "loader.py")
    assert berth("run", *line, timeout=200).stdout.split() == [str(len(cores[2]))] * 16


@pytest.mark.heavy
def test_real_compilers_give_way_and_a_checkpoint_writer_keeps_its_priority(start, cores, tmp_path):
    (tmp_path / "rank.py").write_text(OTHER_HELPERS)
    pids = family(start(*two_ranks(cores), frameworks() / "python3", "rank.py"), 4)
    wait_until_placed(pids[0, "compiler"], cores[2])
    wait_until_placed(pids[0, "writer"], cores[2], BASE)


def test_the_gpu_check_fails_where_there_is_no_gpu(tmp_path):
    script = (PYTHON, ROOT / "scripts/test-gpu", "--berth", BERTH)
    result = run(*script, env={"CUDA_VISIBLE_DEVICES": ""}, cwd=tmp_path, status=1)
    assert "no GPU" in result.stderr and not os.listdir(tmp_path)


# Two of the rank's threads choose a policy of their own, and one comes after berth's first look.
THREADS = """
import os, threading, time
def thread():
    started = threading.Thread(target=time.sleep, args=(600,), daemon=True)
    started.start()
    return started.native_id
threads = {"main": os.getpid(), "early": thread(), "idle": thread(), "back": thread()}
os.sched_setscheduler(threads["idle"], os.SCHED_IDLE, os.sched_param(0))
time.sleep(1)
while os.environ.get("PLACED") and os.sched_getscheduler(threads["back"]) != os.SCHED_BATCH:
    time.sleep(0.01)
os.sched_setscheduler(threads["back"], os.SCHED_OTHER, os.sched_param(0))
for name, number in {**threads, "late": thread()}.items():
    print(os.environ["RANK"], name, number, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"; exit', "sh")])
def test_the_threads_of_a_rank_with_one_cpu_take_turns(start, cores, wrapper):
    line = (*wrapper, PYTHON, "-c", THREADS)
    others = [("-n", 1, *two_ranks(cores)[2:]), (*two_ranks(cores), "--place-children=off")]
    untouched = [family(start(*options, *line), 5 * options[1]) for options in others]
    threads = family(start(*two_ranks(cores), "--smt=off", "-xPLACED=1", *line), 10)
    usual = {"main": os.SCHED_OTHER, "idle": os.SCHED_IDLE, "back": os.SCHED_OTHER}
    wanted = {key: usual.get(key[1], os.SCHED_BATCH) for key in threads}
    wait_for(lambda: {key: os.sched_getscheduler(threads[key]) for key in threads} == wanted)
    assert {os.getpriority(os.PRIO_PROCESS, thread) for thread in threads.values()} == {BASE}
    for job in untouched:
        assert os.SCHED_BATCH not in map(os.sched_getscheduler, job.values())


def test_a_rank_with_one_core_makes_room_while_another_users_process_is_busy(public, start, cores):
    """Other tests' ranks must not make room too. So the stranger is root, as they are, and the job
    is too polite to count as one. A pid namespace hides their processes from the job."""
    need_root()
    box = start("sleep", 600, command=("unshare", "-pf", "--mount-proc"))
    (init,) = wait_for(lambda: box.named("sleep"))
    inside = ("nsenter", "--pid", "--mount", "--target", init)
    own_berth = (*inside, "nice", "-n10", *NOBODY, public / "berth")
    spin = "import os; print(os.environ['RANK'], 'spin', os.getpid(), flush=True)\nwhile True: pass"
    job = start(*two_ranks(cores), PYTHON, "-c", spin, command=(*own_berth, "run"))
    inner_pids = family(job, 2).values()
    pids = job.named("python3")
    assert len(pids) == 2
    pinned = ("taskset", "-c", ",".join(map(str, cores[1])))
    stranger = start("-c", "while :; do :; done", command=(*inside, *pinned, "sh"))
    wait_for(lambda: all(os.sched_getaffinity(pid) == cores[2] for pid in pids))
    ranks = json.loads(run(*own_berth, "ps", "--format", "json").stdout)["ranks"]
    assert [rank["problems"] for rank in ranks if rank["pid"] in inner_pids] == [[], []]
    wait_for(lambda: "another user's process" in job.err)
    signal_all(stranger.named("sh"), signal.SIGKILL)
    shares = list(map(sorted, cores[:2]))
    wait_for(lambda: sorted(map(sorted, map(os.sched_getaffinity, pids))) == shares)
    # clean_up() knows no pids of that namespace, so berth has to remove its own files.
    job.signal(signal.SIGTERM)
    job.finish(143)
