"""The workers of a rank with several GPUs, which compute through the stand-in driver."""

import json
import os
import re

import pytest
from daemons import Daemon
from installs import compile_driver, conda, frameworks
from labs import boot
from stand_ins import Node
from support import BERTH, FAMILY, PYTHON, ROOT, family, job_of, run, wait_for

RUN = ("--mem=none", "--pmi=none", "-n", 1)

# Prints, for a worker that has touched its memory and then computes on a GPU, the CPUs of all its
# threads and of a later child, and the share of its private pages on each node.
WORKER = """
import ctypes, glob, json, os, re, subprocess, sys, time
def pages():
    counts = [0, 0]
    for line in open("/proc/self/numa_maps"):
        for node, count in re.findall(r" N(\\d)=(\\d+)", line) if " file=" not in line else ():
            counts[int(node)] += int(count)
    return [count / sum(counts) for count in counts]
def work(gpu, device):
    block, before = b"x" * (30 << 20), os.sched_getaffinity(0)
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), device) == 0
    for _ in range(60):
        time.sleep(1)
        cpus = os.sched_getaffinity(0)
        if cpus != before and pages()[min(cpus) // 2] > 0.9:
            break
    masks = {tuple(sorted(os.sched_getaffinity(int(t)))) for t in os.listdir("/proc/self/task")}
    child = subprocess.check_output(["grep", "Cpus_allowed_list", "/proc/self/status"], text=True)
    return json.dumps([gpu, sorted(masks), child.split()[1], pages()])
"""
SPAWN = """
import torch.multiprocessing
def main(gpu):
    print(work(gpu, gpu), flush=True)
if __name__ == "__main__":
    torch.multiprocessing.spawn(main, nprocs=4)
"""
FORK = """
import multiprocessing
for gpu in range(4):
    multiprocessing.Process(target=lambda: os.write(1, f"{work(gpu, gpu)}\\n".encode())).start()
"""
RAY = """
import ray
ray.init(num_cpus=1, num_gpus=4, include_dashboard=False, object_store_memory=80 << 20,
         _node_ip_address="127.0.0.1", _temp_dir="/var/tmp/ray", log_to_driver=False)
@ray.remote(num_gpus=1, num_cpus=0)
class Actor:
    def main(self):
        return work(int(os.environ["CUDA_VISIBLE_DEVICES"]), 0)
actors = [Actor.remote() for _ in range(4)]
print(*ray.get([actor.main.remote() for actor in actors]), sep="\\n")
"""
GUEST = r"""
cd /var/tmp
for gpu in /sys/bus/pci/devices/*; do
  [ "$(cat $gpu/vendor)" != 0x10de ] || echo ${{gpu##*/}} GPU-0 1 0
done >gpus
export LD_LIBRARY_PATH={driver} STAND_IN_GPUS=$PWD/gpus STAND_IN_STARTS=$PWD/starts
export STAND_IN_CONTEXTS=$PWD/contexts RAY_USAGE_STATS_ENABLED=0 RAY_memory_monitor_refresh_ms=0
export RAY_raylet_start_wait_time_s=300 RAY_worker_register_timeout_seconds=300
export RAY_agent_register_timeout_ms=300000
section workers; berth run -q -n 1 {python} {folder}/workers.py 2>&1 | tail -n 30
"""
# Under emulation, PyTorch and Ray each take minutes to start. WORKERS="spawn ray" runs them.
STARTERS = {"fork": FORK, "spawn": SPAWN, "ray": RAY}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return compile_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def node(tmp_path, driver):
    """GPU 0 is next to CPU 1, and GPU 1 next to CPU 0."""
    return Node(tmp_path, driver, [1, 1], nodes=(1, 0))


def launch(start, node, *roles, command=("run", *RUN), **env):
    return start(*FAMILY, *roles, command=(*node.prefix(**env), BERTH, *command))


def wait_until_on(pid, *cpus):
    wait_for(lambda: os.sched_getaffinity(pid) == set(cpus))


@pytest.mark.parametrize("command", [("run", *RUN), ("exec", "--mem=none")])
def test_each_worker_moves_to_its_gpus_share(start, node, command):
    task = {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1} if "exec" in command else {}
    pids = family(launch(start, node, "plain", "0", "1", command=command, **task), 3)
    wait_until_on(pids[0, "0"], 1)
    wait_until_on(pids[0, "1"], 0)
    assert os.sched_getaffinity(pids[0, "plain"]) == {0, 1}
    places = next(
        {each["pid"]: each["placed_as"] for each in rank["places"]}
        for rank in node.report("ps", job_of(pids[0, "plain"]), status=None)["ranks"]
        if pids[0, "plain"] in [each["pid"] for each in rank["places"]]
    )
    assert [places[pids[0, role]] for role in ("plain", "0", "1")] == ["rank", "worker", "worker"]


def test_a_program_on_one_gpu_keeps_all_cores_until_a_worker_takes_another(start, node, tmp_path):
    job = launch(start, node, "root:0", "wait", "1")
    root = family(job, 1)[0, "0"]
    wait_for(lambda: node.starts() >= 2)
    assert os.sched_getaffinity(root) == {0, 1}
    (tmp_path / "go").touch()
    wait_until_on(root, 1)


def test_nothing_moves_on_foreign_pids_and_berth_says_so(start, node):
    job = launch(start, node, "0", "1", STAND_IN_PID_OFFSET=5_000_000)
    pids = family(job, 2)
    wait_for(lambda: "not this container's" in job.err)
    assert [os.sched_getaffinity(pid) for pid in pids.values()] == [{0, 1}] * 2


def test_the_driver_is_not_asked_while_no_process_uses_cuda(start, node):
    pids = family(launch(start, node, "plain", "helper"), 2)
    wait_for(lambda: os.getpriority(os.PRIO_PROCESS, pids[0, "helper"]) > os.nice(0))
    assert node.starts() == 0


def test_berthd_adopts_by_the_drivers_word(start, node, tmp_path_factory):
    job = start(*FAMILY, "0", command=node.prefix(RANK=0))
    config = f"adopt: on\nrules: [{{command: '*{FAMILY[-1]} 0'}}]"
    daemon = Daemon(start, tmp_path_factory.mktemp("d"), config=config, prefix=node.prefix())
    wait_until_on(family(job, 1)[0, "0"], 1)
    wait_for(lambda: [gpu["state"] for gpu in daemon.status()["gpus"]] == ["in-use", "free"])


def check_gpus(node, *arguments, status, **env):
    script = (frameworks() / "python3", ROOT / "scripts/test-gpu", "--berth", BERTH, "--device=cpu")
    run(*node.prefix(BERTH_MEM="none", **env), *script, *arguments, cwd=node.root, status=status,
        timeout=500)  # fmt: skip
    return (node.root / "berth-gpu-report.txt").read_text()


@pytest.mark.heavy
def test_the_gpu_check_passes_on_a_driver_that_keeps_the_rules(node):
    report = check_gpus(node, status=0)
    assert report.count(": passed\n") == 10 and "Planned by berth" in report


def test_the_gpu_check_fails_on_one_that_does_not(node):
    node.known.reverse()
    report = check_gpus(node, "identity", "order", "doctor", status=1)
    assert "identity: passed" in report and "order: FAILED" in report and "doctor: FAILED" in report


@pytest.mark.vm
@pytest.mark.heavy
@pytest.mark.parametrize("starter", os.environ.get("WORKERS", "fork").split())
def test_real_workers_end_up_with_threads_and_pages_on_their_gpus_node(tmp_path, driver, starter):
    (tmp_path / "workers.py").write_text(WORKER + STARTERS[starter])
    python = PYTHON
    if starter == "ray":
        # Ray 2.54 gives its own agents a fixed 15 s to start, which is too little under emulation.
        python = conda("ray", "ray-core=2.52") / "bin/python3"
    script = GUEST.format(driver=driver, folder=tmp_path, python=python)
    said = boot(script, tmp_path, "-c", 2, "-t", 1, "-g", "1,0,0,1")["workers"]
    workers = sorted(json.loads(line) for line in re.findall(r"(?m)^\[\d, .*", said))
    assert len(workers) == 4, said
    for (_, masks, child, pages), cpu in zip(workers, (2, 0, 1, 3)):
        assert masks == [[cpu]] and child == str(cpu)
        assert pages[cpu // 2] > 0.9
