"""Stages that are forked from one server behave as the processes that DVC started would."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pipeline.cli import warm_start
from pipeline.utils.parallel import is_alive

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the server")

STAGE = """
import json, os, sys, time
from pipeline.cli import warm_start

def run(arguments):
    facts = {"pid": os.getpid(), "parent": os.getppid(), "setting": os.environ.get("SETTING")}
    print("a warning from", arguments[2], file=sys.stderr, flush=True)
    try:
        print(json.dumps(facts), flush=True)
        time.sleep(60 if arguments[2] == "slow" else 0)
    except KeyboardInterrupt:
        time.sleep(0.3)
        print("tidied up")
        return 130
    return {"good": 0, "bad": 3}[arguments[2]]

warm_start.LIBRARIES = ()
sys.exit(warm_start.run_stage(run, ["stage", "audit", sys.argv[1]]))
"""


class Dvc:
    """A shell in DVC's place. It runs each line as a stage, and prints the exit status."""

    LOOP = 'trap : INT; while read -r line; do DVC_STAGE=$line sh -c "$line"; echo $?; done'

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.shell = subprocess.Popen(["sh", "-c", self.LOOP], start_new_session=True, **pipes)

    def start(self, kind, before=""):
        print(f"{before} exec python stage.py {kind} 2>{kind}.log", file=self.shell.stdin)
        return SimpleNamespace(**json.loads(self.read()))

    def read(self):
        return self.shell.stdout.readline().strip()


@pytest.fixture
def dvc(here):
    """Its first stage has run, and has left a server."""
    Path("stage.py").write_text(STAGE)
    dvc = Dvc()
    with dvc.shell:
        assert dvc.start("good").parent == dvc.shell.pid
        assert dvc.read() == "0"
        yield dvc


def ends_soon(process):
    deadline = time.monotonic() + 20
    while is_alive(process) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not is_alive(process)


def test_later_stages_come_from_the_server_with_their_own_output_and_status(dvc):
    parents = set()
    for kind, status in (("good", "0"), ("bad", "3"), ("unknown", "1")):
        parents.add(dvc.start(kind).parent)
        assert dvc.read() == status
        assert Path(f"{kind}.log").read_text().startswith(f"a warning from {kind}")
    assert "KeyError" in Path("unknown.log").read_text()
    (server,) = parents
    assert server != dvc.shell.pid
    server = psutil.Process(server)
    dvc.shell.communicate()
    assert ends_soon(server)


def test_a_stage_with_another_environment_gets_that_environment(dvc):
    stage = dvc.start("good", before="export SETTING=own;")
    assert (stage.setting, stage.parent) == ("own", dvc.shell.pid)


def test_ctrl_c_waits_for_the_stage_to_tidy_up(dvc):
    dvc.start("slow")
    os.killpg(dvc.shell.pid, signal.SIGINT)
    assert [dvc.read(), dvc.read()] == ["tidied up", "130"]


def test_a_stage_ends_with_the_process_that_dvc_started(dvc):
    stage = psutil.Process(dvc.start("slow").pid)
    (caller,) = psutil.Process(dvc.shell.pid).children()
    caller.kill()
    assert ends_soon(stage)


def test_a_killed_stage_fails_and_says_so(dvc):
    os.kill(dvc.start("slow").pid, signal.SIGKILL)
    assert dvc.read() == "1"
    assert "the stage was killed" in Path("slow.log").read_text()


def test_another_user_is_refused(monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        warm_start._require_same_user(ours)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with pytest.raises(PermissionError):
            warm_start._require_same_user(ours)
