"""Runs `python -m bind_launch ...` as `berth bind-launch ...`, with this interpreter."""

import os
import shutil
import signal
import sys
from typing import Optional


def find_berth() -> Optional[str]:
    """The berth that this file was built or installed with, or else the one on PATH."""
    here = os.path.dirname(os.path.realpath(__file__))
    relative = {
        "berth/python": "../../../bin/berth",
        "python3/dist-packages": "../../../bin/berth",
        "python": "../berth",
    }
    for folder, path in relative.items():
        candidate = os.path.normpath(os.path.join(here, path))
        if here.endswith("/" + folder) and os.path.isfile(candidate):
            return candidate
    return shutil.which("berth")


def main() -> None:
    berth = find_berth()
    if berth is None:
        print("bind_launch: error: there is no berth on PATH. Add its folder.", file=sys.stderr)
        sys.exit(125)
    # Python ignores these two, and the ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(berth, [berth, "bind-launch", "--python=" + sys.executable, *sys.argv[1:]])


if __name__ == "__main__":
    main()
