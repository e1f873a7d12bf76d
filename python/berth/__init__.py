"""Puts a program's own workers on the cores and the memory next to their GPUs.

Options are berth's own, as keywords: `scope="local"` is `--scope local`.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Dict, Iterator, Sequence, Union

from . import _kernel
from ._command import Error, run

__all__ = ["Error", "Report", "bind", "bound", "plan", "topo"]

Value = Union[str, int, float, bool, None, "os.PathLike[str]", Sequence[int]]


class Report(Dict[str, Any]):
    """A report's JSON. A notebook shows it as its picture."""

    def __init__(self, command: str, options: dict[str, Value]) -> None:
        super().__init__(json.loads(run(command, "json", options)))
        self._source = (command, options)

    def _repr_svg_(self) -> str:
        command, options = self._source
        return run(command, "svg", options)


def topo(**options: Value) -> Report:
    """The machine, and what this process may use of it."""
    return Report("topo", options)


def plan(**options: Value) -> Report:
    """Where each rank would go on this node, or on the `hosts` that are named."""
    alone = not {"hosts", "hostfile", "nnodes"} & options.keys()
    return Report("plan", {"standalone": alone or None, **options})


def _rank_of(local_rank: int | None, options: dict[str, Value]) -> dict[str, Any]:
    if local_rank is None:
        if not os.environ.get("LOCAL_RANK", "").isdigit():
            raise Error("no local_rank is given, and LOCAL_RANK does not hold one.")
        local_rank = int(os.environ["LOCAL_RANK"])
        if not {"n", "ranks", "nproc_per_node"} & options.keys():
            options = {"nproc_per_node": os.environ.get("LOCAL_WORLD_SIZE"), **options}
    ranks: list[dict[str, Any]] = plan(**options)["ranks"]
    if not isinstance(local_rank, int) or not 0 <= local_rank < len(ranks):
        raise Error(
            f"local_rank is {local_rank!r}, and the plan has ranks 0 to {len(ranks) - 1}. "
            "Give nproc_per_node the number of workers."
        )
    return ranks[local_rank]


def _enter(rank: dict[str, Any], every_thread: bool) -> None:
    try:
        _kernel.set_cpus(_kernel.ids(rank["cpus"]), every_thread)
        _kernel.set_memory(rank["mem_policy"], _kernel.ids(rank["mems"] or ""))
    except OSError as error:
        raise Error(f"cannot bind to CPUs {rank['cpus']}: {error.strerror}.") from error


def bind(local_rank: int | None = None, **options: Value) -> dict[str, Any]:
    """Moves every thread of this process to the rank's cores, and gives its part of the plan.

    The memory policy is for the calling thread and all that it starts from now on.
    """
    rank = _rank_of(local_rank, options)
    _enter(rank, True)
    # The plan counts GPUs in this order, and so must CUDA.
    if "CUDA_DEVICE_ORDER" in rank["env"]:
        os.environ.setdefault("CUDA_DEVICE_ORDER", rank["env"]["CUDA_DEVICE_ORDER"])
    return rank


@contextlib.contextmanager
def bound(local_rank: int | None = None, **options: Value) -> Iterator[dict[str, Any]]:
    """Binds the calling thread for a block, so that the processes which it starts inherit that."""
    rank = _rank_of(local_rank, options)
    with _kernel.restored():
        _enter(rank, False)
        yield rank
