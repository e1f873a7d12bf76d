"""A standby for --warm. Python runs this text by -c, with the modules and then the rank's own
arguments. It imports them, says so to its agent, waits, and then becomes the rank."""

import os
import sys


def stand_by() -> None:
    import array
    import importlib
    import socket
    import threading

    agent = socket.socket(fileno=24)
    modules = sys.argv[1].split(",")
    del sys.argv[:2]
    if sys.path[0] == "":
        script = os.path.dirname(os.path.realpath(sys.argv[0]))
        sys.path[0] = os.getcwd() if sys.argv[0] == "-m" else script
    first = dict(os.environ)
    read = {}
    kind = type(os.environ)
    plain_get = getattr(kind, "__getitem__")

    def noting_get(self: "os._Environ[str]", name: str) -> str:
        # A walk through all of them, as for a copy, depends on none.
        if self is os.environ and sys._getframe(1).f_code.co_name not in ("__iter__", "copy"):
            read[name] = first.get(name)
        return str(plain_get(self, name))

    def give_up(reason: str) -> None:
        agent.sendall(reason.encode(errors="replace")[:1000])
        os._exit(0)

    done, tell_done = os.pipe()

    def load() -> None:
        # Only this thread's priority falls, since no process may raise its own again.
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        for name in modules:
            try:
                importlib.import_module(name)
            except BaseException as error:
                give_up(f"its standby cannot import {name}: {error!r}")
        os.close(tell_done)

    import select

    setattr(kind, "__getitem__", noting_get)
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    if agent in select.select([agent, done], [], [])[0]:
        os._exit(0)
    loader.join()
    os.close(done)
    setattr(kind, "__getitem__", plain_get)
    if threading.active_count() > 1:
        give_up("an import has started a thread")
    gpus = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/accel", "/dev/neuron", "/dev/dxg")
    for entry in os.listdir("/proc/self/fd"):
        if os.path.realpath(f"/proc/self/fd/{entry}").startswith(gpus):
            give_up("an import has opened a GPU")

    # The copy lacks the threads that libraries started at low priority. They start them again.
    parent = os.getpid()
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if os.fork() != 0:
            os._exit(0)
    os.setpgid(0, 0)
    while os.getppid() == parent:
        select.select([], [], [], 0.005)
    notes = [name if value is None else f"{name}={value}" for name, value in read.items()]
    agent.sendall(os.fsencode("\0".join(["ready", str(os.getpid()), *notes, "end"])))

    _, extras, _, _ = agent.recvmsg(1, socket.CMSG_SPACE(16))
    if not extras:
        os._exit(0)
    for given, number in zip(array.array("i", extras[0][2]), (0, 1, 2, 23)):
        if given != number:
            os.dup2(given, number)
            os.close(given)
    text = b""
    while not text.endswith(b"\0\0"):
        text += agent.recv(1 << 16) or os._exit(0)
    agent.close()
    for entry in os.fsdecode(text).split("\0")[:-2]:
        name, _, value = entry.partition("=")
        if first.get(name) != value:  # What an import has set stays.
            os.environ[name] = value
    import io

    # The streams that Python made were /dev/null, which can seek.
    for name, number in (("stdin", 0), ("stdout", 1), ("stderr", 2)):
        old = getattr(sys, name)
        raw = open(number, "wb" if number else "rb", 0 if number else -1, closefd=False)
        new = io.TextIOWrapper(raw, old.encoding, old.errors, "\n", write_through=True)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def be_the_rank() -> None:
    import importlib
    import runpy
    import types

    importlib.invalidate_caches()
    own = sys.modules["__main__"]  # It must outlive its place there.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__dict__["__builtins__"] = own.__dict__["__builtins__"]
    line = getattr(sys, "orig_argv", [])
    del line[len(line) - len(sys.argv) - 3 : len(line) - len(sys.argv)]
    try:
        if sys.argv[0] == "-m":
            getattr(runpy, "_run_module_as_main")(sys.argv.pop(1))
        elif os.path.isdir(sys.argv[0]):
            sys.path[0] = os.path.abspath(sys.argv[0])
            getattr(runpy, "_run_module_as_main")("__main__", False)
        else:
            main.__file__ = os.path.join(os.getcwd(), sys.argv[0])
            with open(main.__file__, "rb") as source:
                code = compile(source.read(), main.__file__, "exec")
            exec(code, main.__dict__)
    except Exception as error:
        trace = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


stand_by()
be_the_rank()
