"""Processes that are ready to run and get no CPU for seconds, as on an overloaded node."""

import json

import pytest
from labs import boot

pytestmark = [pytest.mark.vm, pytest.mark.heavy]

# The guest has two CPUs. In each case one process is on CPU 1, which a real-time process takes.
SCRIPT = """
export HOME=$TMPDIR; cd
taskset -pc 0 $$
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
hog() { exec timeout "$1" taskset -c 1 chrt -f 1 sh -c ': >go; while :; do :; done'; }
starve() { (hog "$1"); rm go; }

section record
berth run -n1 sh -c 'until [ -e go ]; do sleep 0.01; done' & head=$!
until [ -e .local/state/berth/*.json ]; do sleep 0.05; done
taskset -pc 1 "$(pgrep -x berth-record)" >/dev/null
starve 3 &
wait $head
cat .local/state/berth/*.json
wait

section filter
# The rank itself has a higher priority, which its child does not inherit.
rank=': >up; until [ -e go ]; do read -t 0.01 <>never; done; exec > >(cat); echo passed on'
mkfifo never
berth run -n1 --grace 30 taskset -c 1 chrt -R -f 2 bash -c "$rank" 2>/dev/null &
until [ -e up ]; do sleep 0.05; done
starve 5
wait

section ps
taskset -c 1 berth run -n1 sh -c ': >spins; while :; do :; done' & head=$!
until [ -e spins ]; do sleep 0.05; done
taskset -apc 0 $head >/dev/null
for pid in $(pgrep berth-); do taskset -apc 0 "$pid" >/dev/null; done
hog 600 & hog=$!
until [ -e go ]; do sleep 0.05; done
berth ps --format json
kill $hog $head
wait 2>/dev/null
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return boot(SCRIPT, tmp_path_factory.mktemp("starved"), "-s", 1, "-c", 2, "-t", 1, "-g", "")


def test_the_record_is_complete_when_berth_exits(guest):
    assert json.loads(guest["record"])["state"] == "ended"


def test_a_filter_that_has_not_yet_taken_its_pipe_loses_nothing(guest):
    assert guest["filter"] == "passed on\n"


def test_a_rank_that_waits_for_its_cpu_is_not_called_sleeping(guest):
    (rank,) = json.JSONDecoder().raw_decode(guest["ps"])[0]["ranks"]
    assert rank["state"] == "running"
