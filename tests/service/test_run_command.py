"""`sdp run`."""

import json
import os
import pty
import re
import signal
import subprocess

import psutil
import pytest
import typer

from service.cli import app
from tests.service.support import BAD_IN_A_CHUNK, BAD_TEXTS, ENDLESS, TO_TOLERANCE, saved, sdp
from tests.serving import PATIENCE, SDP, alive, environment


@pytest.mark.parametrize("cause", BAD_TEXTS)
def test_bad_input_is_status_2_before_anything_slow_is_loaded(tmp_path, cause):
    (tmp_path / "bad.json").write_text(BAD_TEXTS[cause])
    done = sdp("run", tmp_path / "bad.json", env=environment(PYTHONPROFILEIMPORTTIME="1"))
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(f"^error: .*{cause}", done.stderr, re.MULTILINE)
    assert not re.search(r"\| +(scipy|numba|distributed|pandas)$", done.stderr, re.MULTILINE)


def test_what_a_chunk_finds_bad_is_status_2_too(tmp_path):
    done = sdp("run", saved(tmp_path, BAD_IN_A_CHUNK), "--workers", 1)
    assert done.returncode == 2
    assert re.fullmatch("error: .*semi-definite.*\n", done.stderr)


def test_stopping_short_is_status_3_with_the_table_and_the_files(tmp_path):
    request = TO_TOLERANCE | {"max_samples": 100}
    done = sdp(
        "run", saved(tmp_path, request), env=environment(SDP_OUT=str(tmp_path / "out"), SDP_WORKERS="1")
    )
    assert done.returncode == 3
    assert "mean_error" in done.stdout
    assert "max_samples" in done.stdout
    names = {"result.json", "estimates.csv", "arrays.npz", "plot.png", "plot.svg"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names


def test_a_terminal_gets_a_bar_and_ctrl_c_the_estimate_so_far(tmp_path):
    screen, terminal = pty.openpty()
    command = [*SDP, "run", saved(tmp_path, ENDLESS), "--json", "--workers", "1"]
    env = environment(TERM="xterm", COLUMNS="100")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=env, start_new_session=True
    ) as run:
        os.close(terminal)
        try:
            seen = b""
            while not re.search(rb"\d samples", seen):
                seen += os.read(screen, 4096)
            children = psutil.Process(run.pid).children(recursive=True)
            os.killpg(run.pid, signal.SIGINT)  # as a terminal does
            result = json.loads(run.communicate(timeout=PATIENCE)[0])
        finally:
            run.kill()
            os.close(screen)
    assert (run.returncode, result["converged"]) == (3, False)
    assert result["samples"] > 0
    assert children
    assert not any(map(alive, children))


def test_every_option_is_a_variable():
    top = typer.main.get_command(app).commands
    commands = [*top.values(), *top["token"].commands.values()]
    options = [option for command in commands for option in command.params if option.opts[0].startswith("--")]
    assert len(options) > 40
    for option in options:
        assert option.envvar == "SDP_" + option.opts[0][2:].upper().replace("-", "_")
