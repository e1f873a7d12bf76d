"""A small real file system that can stall and fill up."""

import contextlib

from support import need, need_root, run


class Disk:
    """`prefix` enters the mount namespace in which it is to be."""

    def __init__(self, path, prefix=()):
        need_root()
        need("mkfs.ext4", "fsfreeze")
        self.path, self.prefix = path, prefix

    def run(self, *command, status=0):
        return run(*self.prefix, *command, status=status)

    def __enter__(self):
        image = self.path.with_suffix(".img")
        self.path.mkdir()
        self.run("mkfs.ext4", "-q", "-m0", image, "64M")
        self.run("mount", "-o", "loop", image, self.path)
        return self

    def __exit__(self, *_):
        self.run("umount", "--lazy", self.path)

    @contextlib.contextmanager
    def stalled(self):
        self.run("fsfreeze", "--freeze", self.path)
        try:
            yield
        finally:
            self.run("fsfreeze", "--unfreeze", self.path)

    @contextlib.contextmanager
    def full(self):
        self.run("fallocate", "-l", "64M", self.path / "filler", status=1)
        self.run("dd", "if=/dev/zero", f"of={self.path}/rest", "bs=1k", status=1)
        try:
            yield
        finally:
            self.run("rm", self.path / "filler", self.path / "rest")
