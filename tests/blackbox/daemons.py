"""Real daemons, and clients that speak to them directly."""

import json
import os
import socket

from fake_machine import FakeMachine
from support import BERTHD, report, wait_for


def ask(path, **request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(path))
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile().readline())


def answers(path):
    try:
        return ask(path, op="status")
    except (OSError, ValueError):
        return None


class Daemon:
    """`start` is the fixture of that name. `prefix` goes before the daemon's command."""

    def __init__(self, start, folder, *options, config="", prefix=()):
        folder.mkdir(exist_ok=True)
        self.socket, self.config, self.state = (
            folder / "s",
            folder / "berthd.yaml",
            folder / "state",
        )
        self.config.write_text("interval: 0.1\n" + config)
        self.command = (
            *prefix,
            BERTHD,
            "--socket",
            self.socket,
            "--state-dir",
            self.state,
            "--config",
            self.config,
            *options,
        )
        self.env = {"BERTH_SOCKET": self.socket}
        self.starter = start
        self.start()

    def start(self):
        self.job = self.starter(command=self.command)
        wait_for(lambda: answers(self.socket) or self.job.process.poll() is not None)
        assert self.job.process.poll() is None, self.job.err

    def kill(self):
        self.job.process.kill()
        self.job.process.wait()

    def status(self):
        return report("status", env=self.env)

    def holders(self, key="leases"):
        return [lease["command"] for lease in self.status()[key]]


def with_gpus(folder, count):
    """A prefix that shows a command this machine with `count` GPUs on its bus. It needs root."""
    if not folder.exists():
        FakeMachine(folder / "tree", sockets=1, cores=1).nvidia(*[-1] * count, driver=False)
        (folder / "bus").mkdir()
        for device in (folder / "tree/sys/bus/pci/devices").iterdir():
            os.symlink(device.resolve(), folder / "bus" / device.name)
    mount = f'mount --bind {folder}/bus /sys/bus/pci/devices && exec "$@"'
    return ("unshare", "-m", "sh", "-c", mount, "sh")
