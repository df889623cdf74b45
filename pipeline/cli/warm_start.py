"""On Linux, the stages of one `dvc repro` import scikit-learn once, and not once each.

DVC starts a new process for each stage, and on small data the imports take most of its time. So
the first stage that needs them leaves a copy of itself waiting, as multiprocessing's fork server
does. For each later stage, that server forks a process that runs it. The process that DVC started
only lends its input and output, and waits for the exit status.
"""

import json
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from pipeline.utils.files import json_sha256
from pipeline.utils.parallel import is_alive

LIBRARIES = ("pandas", "pyarrow.dataset", "pyarrow.parquet", "sklearn.model_selection")
STAGES_THAT_NEED_THEM = ("plan", "audit", "evaluate", "study", "train")
# The server ends after this long without a new stage. Slow stages gain little from it.
IDLE_SECONDS = 30
CHECK_SECONDS = 0.2
KILLED = (
    "error: the stage was killed, most likely for lack of memory. Set DSML_JOBS=1 and run again."
)
_READY = b"+"
_STREAMS = (0, 1, 2)

Run = Callable[[list[str]], int]


def run_stage(run: Run, arguments: list[str]) -> int:
    """Return the exit status of `run(arguments)`, where the arguments are `stage NAME ...`."""
    if sys.platform == "linux" and not os.environ.get("DSML_DEBUG") and (dvc := _dvc_process()):
        # Libraries read settings as they are imported, so only equal environments share a server.
        settings = {key: value for key, value in os.environ.items() if key != "DVC_STAGE"}
        # With a zero byte in front, a socket's address is a name in the kernel and leaves no file.
        address = f"\0dsml-{json_sha256([dvc.pid, str(Path.cwd()), sys.path, settings])}"
        if (status := _hand_over(address, arguments)) is not None:
            return status
        if arguments[1] in STAGES_THAT_NEED_THEM:
            for name in LIBRARIES:
                import_module(name)
            if not os.fork():
                return _take_over(_wait_for_stage(address, dvc), run)
    return run(arguments)


def _dvc_process() -> psutil.Process | None:
    """Return the DVC that started this stage, perhaps through a shell.

    DVC sets DVC_STAGE only for its commands, so it is the nearest ancestor without that variable.
    """
    if "DVC_STAGE" in os.environ:
        with suppress(psutil.Error, StopIteration):
            return next(p for p in psutil.Process().parents() if "DVC_STAGE" not in p.environ())
    return None


def _hand_over(address: str, arguments: list[str]) -> int | None:
    """Return the stage's exit status, or None if no server took it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        try:
            server.connect(address)
            _require_same_user(server)
            request = json.dumps([os.environ["DVC_STAGE"], arguments]).encode()
            socket.send_fds(server, [request], _STREAMS)
            if server.recv(1) != _READY:
                return None
        except OSError:
            return None
        # Ctrl-C reaches the running stage too. Wait while it removes its unfinished files.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        server.send(_READY)
        status = server.recv(1)
        server.recv(1)  # returns when that process has ended
    if not status:
        print(KILLED, file=sys.stderr)
        return 1
    return status[0]


def _wait_for_stage(address: str, dvc: psutil.Process) -> socket.socket:
    """Be the server. This returns in each process that it forks, and never in the server itself."""
    # A reader of DVC's output would otherwise wait for the server to end.
    with Path(os.devnull).open("r+") as nothing:
        for stream in _STREAMS:
            os.dup2(nothing.fileno(), stream)
    # Ignoring SIGCHLD lets the system clear away the stages that have ended.
    handlers = {own: signal.signal(own, signal.SIG_IGN) for own in (signal.SIGINT, signal.SIGCHLD)}
    listener, last_request = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), time.monotonic()
    with suppress(OSError), listener:
        listener.bind(address)
        listener.listen()
        listener.settimeout(CHECK_SECONDS)
        while time.monotonic() < last_request + IDLE_SECONDS and is_alive(dvc):
            with suppress(TimeoutError, PermissionError), listener.accept()[0] as caller:
                _require_same_user(caller)
                last_request = time.monotonic()
                if not os.fork():
                    for number, handler in handlers.items():
                        signal.signal(number, handler)
                    return caller.dup()
    os._exit(0)


def _take_over(caller: socket.socket, run: Run) -> int:
    """Run the caller's stage, on the caller's input and output."""
    request, streams, _, _ = socket.recv_fds(caller, 65_536, len(_STREAMS))
    os.environ["DVC_STAGE"], arguments = json.loads(request)
    for theirs, ours in zip(streams, _STREAMS, strict=True):
        os.dup2(theirs, ours)
        os.close(theirs)
    caller.send(_READY)
    if caller.recv(1) != _READY:  # the caller answers once it is prepared for Ctrl-C
        return 1

    def end_with_caller() -> None:
        caller.recv(1)
        os._exit(1)

    threading.Thread(target=end_with_caller, daemon=True).start()
    status = 1  # if `run` raises an exception
    try:
        status = run(arguments)
    finally:
        caller.send(bytes([status % 256]))
    return status


def _require_same_user(connection: socket.socket) -> None:
    """Any user of the machine can reach the socket, so check who is at its other end."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    _process, user, _group = struct.unpack("iII", peer)
    if user != os.geteuid():
        raise PermissionError
