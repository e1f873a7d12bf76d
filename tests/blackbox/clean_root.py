"""A fresh Debian in a folder, with one ordinary user."""

from support import ROOT, run

# Every mount is in a namespace that ends with the command, so the folder is only ever plain files.
PRIVATE = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
ENTER = """set -e
root=$1; shift
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /sys "$root/sys"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/dev/shm"
chroot "$root" "$@"
"""


class CleanRoot:
    def __init__(self, path):
        self.path = path

    def bootstrap(self):
        mirror, release = run(ROOT / "packaging/debian-mirror", status=0).stdout.split()
        options = ("--variant=minbase", release, self.path, mirror)
        run(*PRIVATE, "debootstrap", *options, status=0, timeout=900)
        (self.path / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
        # The mirror may be reachable only as it is from this machine.
        run("cp", "/etc/hosts", "/etc/resolv.conf", self.path / "etc", status=0)
        proxy = run("apt-config", "dump", "Acquire::http", status=0).stdout
        (self.path / "etc/apt/apt.conf.d/proxy").write_text(proxy)
        self.as_root("useradd --create-home user && apt-get update -qq")
        return self

    def copy(self, path):
        run("cp", "-a", self.path, path, status=0, timeout=300)
        return CleanRoot(path)

    def enter(self, *command, status=0, timeout=900, **env):
        command = (*PRIVATE, "sh", "-c", ENTER, "sh", self.path, *command)
        return run(*command, env=env, status=status, timeout=timeout)

    def as_root(self, script, **options):
        return self.enter("bash", "-ec", script, DEBIAN_FRONTEND="noninteractive", **options)

    def as_user(self, script, **options):
        user = ("setpriv", "--reuid=user", "--regid=user", "--init-groups")
        return self.enter(*user, "bash", "-ec", "cd\n" + script, HOME="/home/user", **options)

    def install(self, *packages):
        self.as_root(f"apt-get install -y -qq --no-install-recommends {' '.join(packages)}")

    def files(self):
        """All but those in which a system keeps its records."""
        folders = (self.path / name for name in ("etc", "usr", "run", "opt"))
        return set(run("find", *folders, status=0).stdout.splitlines())
