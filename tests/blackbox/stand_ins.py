"""Stand-ins for ssh and for berthd, for tests that need neither hosts nor a daemon."""

import contextlib
import json
import socket
import threading

from support import PYTHON

SHELL = """#!{python} -IS
import json, os, subprocess, sys
with open(sys.argv[0] + ".calls", "a") as calls:
    print(json.dumps(sys.argv[1:-1]), file=calls)
if not {swaps!r}:
    os.execv("/bin/sh", ["sh", "-c", sys.argv[-1]])
agent = subprocess.Popen(sys.argv[-1], shell=True, stdout=subprocess.PIPE)
while said := agent.stdout.read1():
    for old, new in {swaps!r}:
        said = said.replace(old, new)
    os.write(1, said)
"""


class RemoteShell:
    """Starts each host's agent here. Each of `swaps` changes bytes of what the agent says."""

    def __init__(self, folder, swaps=()):
        assert all(len(old) == len(new) for old, new in swaps)
        self.path = folder / "ssh"
        self.path.write_text(SHELL.format(python=PYTHON, swaps=swaps))
        self.path.chmod(0o755)
        self.flags = ("--remote-shell", self.path)

    def calls(self):
        """The arguments of each call, without the command."""
        log = self.path.with_suffix(".calls")
        return sorted(map(json.loads, log.read_text().splitlines())) if log.exists() else []


@contextlib.contextmanager
def daemon_that_says(path, reply):
    """Answers one request with the bytes `reply`. Gives the variables that lead a client to it."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.makefile().readline()
            connection.sendall(reply + b"\n")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield {"BERTH_SOCKET": path}
    path.unlink()
