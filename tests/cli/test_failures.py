"""However a command fails, it gives one message, the right status, and JSON if that was asked for."""

import errno
import json
import os
import signal
import subprocess

import pytest
from terminal import PBRL

WAITING = """
import os, time, gymnasium

def make():
    os.write(2, b"making\\n")
    time.sleep(60)
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("teach pendlum --teacher oracle", "Did you mean Pendulum-v1?"),
        ("train pendulum --reward missing.pbrl", "missing.pbrl"),
        ("coach pendlum --teacher oracle", "Did you mean Pendulum-v1?"),
        ("open nowhere", "not a run folder"),
        ("explain nowhere", "not a run folder"),
        ("fit missing.csv labels.csv", "missing.csv"),
        ("run missing.pbrl", "missing.pbrl"),
        ("run wrong.pbrl", "wrong.pbrl:1:"),
        ("doctor --set gamma", "NAME=VALUE"),
        ("runs --sideways", "No such option: --sideways"),
        ("open", "See `pbrl open --help`."),
    ],
)
def test_bad_input_under_json_is_one_object(command, tmp_path, line, words):
    (tmp_path / "wrong.pbrl").write_text("a = = 1")
    done = command(f"{line} --json")
    failure = json.loads(done.out)
    assert (done.status, failure["status"]) == (2, 2)
    assert words in failure["error"]
    assert failure["error"] in done.err


@pytest.mark.parametrize(
    ("error", "message", "traced"),
    [
        (OSError(errno.EIO, "Input/output error", "runs"), "runs: Input/output error.", False),
        (OSError(errno.ENOLCK, "No locks available"), "No locks available.", False),
        (OSError("the mount has gone"), "the mount has gone", False),
        (ZeroDivisionError("by zero"), "ZeroDivisionError: by zero", True),
    ],
)
def test_only_a_fault_in_code_gets_a_traceback(command, monkeypatch, error, message, traced):
    def fail(_):
        raise error

    monkeypatch.setattr("pbrl_tui.store.run.find_runs", fail)
    done = command("runs --json")
    assert (done.status, json.loads(done.out)) == (1, {"error": message, "status": 1})
    assert done.err.endswith(f"error: {message}\n")
    assert ("Traceback" in done.err) == traced


def test_ctrl_c_under_json_is_one_object(tmp_path):
    (tmp_path / "waiting.py").write_text(WAITING)
    words = [PBRL, "teach", "waiting.py:make", "--teacher", "oracle", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def as_in_a_shell():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(words, cwd=tmp_path, process_group=0, preexec_fn=as_in_a_shell, **pipes) as process:
        assert "making\n" in iter(process.stderr.readline, "")
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)) == (130, {"error": "Interrupted.", "status": 130})
    assert err == "error: Interrupted.\n"


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
@pytest.mark.parametrize("line", ["--version", "--help", "settings", "runs --json"])
def test_a_full_disk_under_stdout(tmp_path, line):
    done = subprocess.run(f"{PBRL} {line} > /dev/full", shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: The output was cut short: No space left on device.\n")


def test_a_closed_pipe_fails_the_results_but_not_the_messages(tmp_path):
    reader, closed = os.pipe()
    os.close(reader)
    done = subprocess.run([PBRL, "settings"], stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "error: The output was cut short: Broken pipe.\n")
    done = subprocess.run([PBRL, "open", tmp_path, "--json"], stdout=subprocess.PIPE, stderr=closed)
    assert (done.returncode, json.loads(done.stdout)["status"]) == (2, 2)
    os.close(closed)


def test_streams_that_were_never_open_are_no_failure():
    done = subprocess.run(f"{PBRL} doctor pendulum <&- >&-", shell=True, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (0, "")
