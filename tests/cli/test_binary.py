"""The command as a process: its usage, its exit statuses and a terminal that goes away."""

import os
import pty
import signal

import bloomgate
import pytest

pytestmark = pytest.mark.smoke


def test_help_and_version_are_not_errors(cli):
    assert "Usage: bloomgate [OPTIONS] <COMMAND>" in cli.run("--help").stdout.decode()
    assert cli.run("--version").stdout.decode() == f"bloomgate {bloomgate.__version__}\n"


def test_a_mistaken_command_line_is_an_error_that_shows_no_password(cli):
    assert "--fields" in cli.error("prep", "rows.csv", "--feilds", "text")
    message = cli.error("size", "--capacity", "redis://user:secret@127.0.0.1")
    assert "redis://***127.0.0.1" in message and "secret" not in message


def test_a_failed_check_outlasts_a_closed_pipe(cli, write):
    reader, writer = os.pipe()
    os.close(reader)
    process = cli.start("inspect", write("rows.txt", "a\na\n"), "--fail-above", 0, stdout=writer)
    os.close(writer)
    assert (process.stderr.read(), process.wait(30)) == (b"", 1)


def test_a_hang_up_in_a_terminal_finishes_cleanly(cli):
    screen, terminal = pty.openpty()
    with open(screen, "rb"), open(terminal, "wb") as stderr:
        process = cli.start("dedupe", "--state", "seen", "--quiet", stderr=stderr)
        process.stdin.write(b"a\n")
        assert process.stdout.readline() == b"a\n"
        process.send_signal(signal.SIGHUP)
        assert process.wait(30) == 0
    assert cli.run("dedupe", "--state", "seen", stdin=b"a\nb\n").stdout == b"b\n"


def test_a_hang_up_is_ignored_under_nohup(cli):
    process = cli.start("dedupe", "--quiet", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    for row in [b"a\n", b"b\n", b"c\n"]:
        process.stdin.write(row)
        assert process.stdout.readline() == row
        process.send_signal(signal.SIGHUP)
    process.stdin.close()
    assert process.wait(30) == 0
