"""Linux's calls for CPUs and memory policies."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
from typing import Iterator

# set_mempolicy and get_mempolicy, which the C library does not wrap.
_CALLS = {"x86_64": (238, 239), "ppc64le": (261, 260)}.get(os.uname().machine, (237, 236))
_MODES = {"preferred": 1, "bind": 2, "interleave": 3, "local": 4}
_PREFERRED_MANY = 5
_MOST_NODES = 1024
_Mask = ctypes.c_ulong * (_MOST_NODES // 64)

# The CPUs that this process had before it was first bound, and those that it was then given.
_first: set[int] = set()
_given: list[set[int]] = []


def ids(text: str) -> set[int]:
    ranges = (part.split("-") for part in text.split(",") if part)
    return {number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)}


def _call(number: int, *arguments: object) -> None:
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if ctypes.CDLL(None, use_errno=True).syscall(ctypes.c_long(number), *wide) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def set_cpus(cpus: set[int], every_thread: bool) -> None:
    global _first
    if os.sched_getaffinity(0) not in _given:
        _first = os.sched_getaffinity(0)
    if cpus not in _given:
        _given.append(cpus)
    os.sched_setaffinity(0, cpus)
    moved: set[str] = set()
    # A thread may start another before it has been moved.
    while every_thread and (threads := set(os.listdir("/proc/self/task")) - moved):
        for thread in threads:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cpus)
        moved |= threads


def set_memory(policy: str, nodes: set[int]) -> None:
    if policy not in _MODES:
        return
    mask = _Mask()
    for node in nodes if policy != "local" else ():
        mask[node // 64] |= 1 << node % 64
    many = policy == "preferred" and len(nodes) > 1
    _call(_CALLS[0], _PREFERRED_MANY if many else _MODES[policy], mask, _MOST_NODES + 1)


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Gives the calling thread back its CPUs and its memory policy."""
    cpus, mode, mask = os.sched_getaffinity(0), ctypes.c_int(-1), _Mask()
    try:
        _call(_CALLS[1], ctypes.byref(mode), mask, _MOST_NODES + 1, 0, 0)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOSYS):  # The plan then has no policy either.
            raise
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
        if mode.value >= 0:
            _call(_CALLS[0], mode.value, mask, _MOST_NODES + 1)


@contextlib.contextmanager
def as_at_first() -> Iterator[None]:
    """A plan is for all the CPUs that the process had, and not for one rank's share of them."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _first if cpus in _given else cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
