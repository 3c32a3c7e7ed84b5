"""The pair screen through tmux, and through an OpenSSH server of the test's own."""

import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from staged import answer, staged
from terminal import PBRL, Terminal

SSHD = shutil.which("sshd", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


@pytest.fixture
def tmux():
    """The start of a command for a private tmux server."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        command = ["tmux", "-S", f"{folder}/socket", "-f", os.devnull]
        yield command
        subprocess.run([*command, "kill-server"], capture_output=True, check=False)


@pytest.fixture
def ssh(tmp_path):
    """The start of a command that logs in to a server on 127.0.0.1, with keys made for this test."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH is not installed: on Debian, apt-get install openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # sshd insists on this empty folder when root runs it
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "AuthenticationMethods publickey\nStrictModes no\nUsePAM no\nPidFile none\nDisableForwarding yes\n"
    )
    with subprocess.Popen([SSHD, "-D", "-e", "-f", tmp_path / "config"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "Server listening" in (line := server.stderr.readline()), line
            options = [f"-oUserKnownHostsFile={tmp_path}/known", "-oIdentitiesOnly=yes", "-oIdentityAgent=none"]
            login = f"{getpass.getuser()}@127.0.0.1"
            yield ["ssh", "-t", "-F", os.devnull, "-i", tmp_path / "user", "-p", port, *options, login]
        finally:
            server.terminate()


def remote(*words):
    """A command line for the far end of `ssh`, with the variables that say where code and records are."""
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("PYTHONPATH", "XDG_"))]
    return shlex.join(["env", *kept, PBRL, *map(str, words)])


def test_tmux_plays_without_passthrough_and_confirms_frames_with_it(tmp_path, tmux):
    def ask(*words):
        return subprocess.run([*tmux, *words], capture_output=True, text=True, check=True).stdout

    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        command = shlex.join([PBRL, "open", str(run.folder)]) + "; echo left; cat"
        with Terminal([*tmux, "-u", "new-session", command], (130, 30)) as terminal:
            terminal.wait("tmux set -g allow-passthrough on")
            answer(terminal, run, "left")

            ask("set", "-g", "allow-passthrough", "on")
            terminal.wait(lambda: terminal.press("ctrl+g") or time.sleep(0.3) or "passthrough" not in terminal.text)
            answer(terminal, run, "right")

            # Answers keep coming while the prefix waits for its key, and while another pane has the keyboard.
            frames = []
            terminal.on_query = lambda: frames.append(None)
            terminal.press("ctrl+b")
            terminal.wait(lambda: len(frames) > 10)
            terminal.press('"')
            terminal.wait(lambda: len(ask("list-panes").splitlines()) == 2)
            ask("respawn-pane", "-k", "cat")
            ask("resize-pane", "-y", "3")
            frames.clear()
            terminal.wait(lambda: len(frames) > 10)
            assert ask("capture-pane", "-p").strip() == ""

            ask("kill-pane")
            terminal.press("q")
            terminal.wait("Leave it running")
            terminal.press("enter")
            terminal.wait("still running")
            assert "R" not in ask("capture-pane", "-p").replace("Run:", "")
            assert "User" not in ask("list-keys")
        assert [pair.preference for pair in run.labels.labelled()] == [1, 0]


def test_a_tmux_one_hop_away_confirms_no_frame(tmp_path, tmux, ssh):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        script = f"{remote('doctor')}; read line; {remote('open', run.folder)}"
        with Terminal([*tmux, "-u", "new-session", shlex.join(map(str, [*ssh, script]))], (100, 30)) as terminal:
            terminal.wait(re.compile(r"note +tmux +Timing is a guess behind an outer tmux.*\n +Fix: run ssh outside"))
            terminal.press("enter")
            answer(terminal, run, "left")
            terminal.wait("behind an outer tmux or screen. Fix: run ssh outside it")


@pytest.mark.parametrize("term", ["tmux-256color", "screen"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_multiplexer_that_would_answer_for_the_terminal_is_never_asked(tmp_path, tmux, term, nested):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        inner = [*tmux, "-u", "set", "-g", "allow-passthrough", "on", ";", "new-session"] * nested
        with Terminal([*inner, PBRL, "open", run.folder], env={"TERM": term}) as terminal:
            answer(terminal, run, "left")
            terminal.wait("Timing is a guess behind an outer tmux or screen. Fix: run ssh outside it")
            assert b"\x1b[6n" not in terminal.output


def test_a_tmux_client_without_utf8_is_noticed_until_it_is_replaced(tmp_path, tmux):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        script = f"{PBRL} doctor; read line; {shlex.join([PBRL, 'open', str(run.folder)])}"
        words = [*tmux, "set", "-g", "allow-passthrough", "on", ";", "new-session", script]
        with Terminal(words, (80, 30), env={"LC_ALL": "C"}) as terminal:
            terminal.wait(re.compile(r"problem +tmux +tmux is not using UTF-8.*\n +Fix: detach; tmux -u attach"))
            terminal.press("enter")
            terminal.wait("tmux is not using UTF-8, so pictures are lost. Fix: detach; tmux -u attach")
        with Terminal([*tmux, "-u", "attach"], (80, 30)) as terminal:
            terminal.wait(lambda: "Which is better?" in terminal.text and "Fix:" not in terminal.text)


def test_video_plays_on_when_passthrough_is_turned_off(tmp_path, tmux):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        words = [*tmux, "-u", "set", "-g", "allow-passthrough", "on", ";", "new-session", PBRL, "open", run.folder]
        with Terminal(words, (80, 30)) as terminal:
            answer(terminal, run, "left")
            terminal.wait(lambda: terminal.output.count(b"\x1b[6n") > 10)
            subprocess.run([*tmux, "set", "-g", "allow-passthrough", "off"], check=True)
            terminal.wait("passthrough is off")
            answer(terminal, run, "right")


def test_a_key_that_is_not_utf8_costs_neither_the_screen_nor_the_next_key(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run, Terminal([PBRL, "open", run.folder]) as terminal:
        terminal.wait("Which is better?")
        os.write(terminal.process.child_fd, "ÿéq".encode("latin-1"))
        terminal.wait("Leave it running")
        terminal.press("enter")
        assert terminal.exit_status() == 0


def test_a_line_dropped_over_ssh_loses_nothing_and_leaves_nothing_behind(tmp_path, ssh):
    def screens():
        everyone = psutil.process_iter(["cmdline"])
        return [each for each in everyone if str(run.folder) in (each.info["cmdline"] or ())]

    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        command = [*ssh, remote("open", run.folder)]
        with Terminal(command, rate=1_000_000, trip=0.08) as terminal:
            answer(terminal, run, "left")
            answer(terminal, run, "shift+right")
            terminal.wait("2 of 100 labels")
            assert b"\x1b[6n" in terminal.output[-5000:]
            assert screens()
            terminal.process.kill(9)
            terminal.wait(lambda: not screens())

        with Terminal(command, (100, 30)) as terminal:
            terminal.wait("2 of 100 labels")
            answer(terminal, run, "down")
            terminal.press("q")
            terminal.wait("Leave it running")
            terminal.press("enter")
            assert terminal.exit_status() == 0
        assert [(pair.id, pair.preference) for pair in run.labels.labelled()] == [(1, 1), (2, 0.3), (3, 0.5)]
