"""Runs `python -m bind_launch ...` as `berth bind-launch ...`, with this interpreter."""

import os
import signal
import sys


def find_berth() -> str:
    """The berth that this file was built or installed with, or else the one on PATH."""
    here = os.path.dirname(os.path.realpath(__file__))
    relative = {
        "berth/python": "../../../bin/berth",
        "python3/dist-packages": "../../../bin/berth",
        "site-packages": "../../../bin/berth",
        "python": "../berth",
    }
    for folder, path in relative.items():
        candidate = os.path.normpath(os.path.join(here, path))
        if here.endswith("/" + folder) and os.path.isfile(candidate):
            return candidate
    return "berth"


def main() -> None:
    berth = find_berth()
    # Python ignores these two, and the ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(berth, [berth, "bind-launch", "--python=" + sys.executable, *sys.argv[1:]])
    except OSError as error:
        message = f"cannot run {berth}: {error.strerror}. Put the folder of a berth on PATH."
        print("bind_launch: error: " + message, file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
