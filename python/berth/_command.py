"""Finds the berth that this package came with, and asks it."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Mapping

from . import _kernel


class Error(Exception):
    """berth's own message."""


def find_berth() -> str:
    """The berth that this package was built or installed with, or else the one on PATH."""
    here = Path(__file__).resolve().parents[1]
    # In the build's folder; under pip's --target; and under a prefix, by CMake or by pip.
    places = [here.parent / "berth", here / "bin/berth"]
    places += [above / "bin/berth" for above in list(here.parents)[2:3]]
    places.append(Path(sysconfig.get_path("scripts"), "berth"))
    return next((str(path) for path in places if path.is_file()), "berth")


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        value = "on" if value else "off"
    elif isinstance(value, (list, tuple, range, set)):
        value = ",".join(map(str, value))
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    return f"-n={value}" if name == "n" else f"--{name}={value}"


def run(command: str, form: str, options: Mapping[str, object]) -> str:
    flags = [_flag(name, value) for name, value in options.items() if value is not None]
    line = [find_berth(), command, *flags, f"--format={form}"]
    try:
        with _kernel.as_at_first():
            result = subprocess.run(
                line, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
            )
    except (OSError, ValueError) as error:
        raise Error(f"cannot run {line[0]}: {error}") from error
    if result.returncode != 0:
        said = (each[len("berth:") :].strip() for each in result.stderr.splitlines())
        raise Error(" ".join(said).replace("error: ", "", 1))
    return result.stdout
