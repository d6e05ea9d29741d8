"""Every snippet in the README and the manual runs, and every link in them leads somewhere.

A page runs from top to bottom in a folder of its own, beside a copy of `examples/` and a live service.
A file name after a fence's language saves the block under that name. A block that opens with the comment
`# Needs ...` cannot run here, and is only checked for syntax.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import sdpcore
from tests.serving import PATIENCE, serving
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\S*) *(\S*) *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
NOT_CODE = ("text", "math", "mermaid")


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    file: str
    code: str

    @property
    def where(self):
        return f"{self.page.name}:{self.line}"


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(page, line, fence[2], fence[3], textwrap.dedent(fence[4]))


class Reader:
    """Someone who tries each block of a page, in one Python session and one shell."""

    def __init__(self):
        self.namespace = {"__name__": "__main__"}
        self.exports = Path(".exports").resolve()
        self.exports.touch()

    def follow(self, page):
        for block in blocks(page):
            if block.file:
                Path(block.file).write_text(block.code, encoding="utf-8")
            elif block.language in ("json", "toml", "yaml"):
                self.request(block)
            elif block.language in ("python", "sh", "bash"):
                run = self.python if block.language == "python" else self.shell
                run(block, only_syntax=block.code.startswith("# Needs "))
            else:
                assert block.language in NOT_CODE or block.code.startswith("# Needs "), (
                    f"{block.where}: nothing runs {block.language!r}; mark output as text"
                )

    def request(self, block):
        path = Path(f"line-{block.line}.{block.language}")
        path.write_text(block.code, encoding="utf-8")
        fields = sdpcore.load_request(path)
        if {"kind", "sites"} <= set(fields):
            assert sdpcore.run(fields).converged, block.where

    def python(self, block, only_syntax):
        code = compile(
            "\n" * block.line + block.code, block.page, "exec"
        )  # a traceback shows the page's lines
        if not only_syntax:
            exec(code, self.namespace)

    def shell(self, block, only_syntax):
        script = f"source '{self.exports}'\n{block.code}\nexport -p > '{self.exports}'"
        command = ["bash", "-n" if only_syntax else "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, f"{block.where}\n{done.stdout}\n{done.stderr}"
        # curl succeeds whatever the service answers, and a page that means to show a refusal says so.
        refused = re.search(r'"status": ?[45]\d\d', done.stdout)
        assert not refused or re.search(r"# .*\b4\d\d\b", block.code), f"{block.where}\n{done.stdout}"


@pytest.fixture(scope="module")
def service():
    with serving() as service:
        yield service


@pytest.fixture
def reader(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return Reader()


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=name)
def test_snippets_run(page, reader, service, monkeypatch):
    for variable in ("SDP_URL", "SDP_TOKEN", "SDP_DATA_DIR"):
        monkeypatch.setenv(variable, service.env[variable])
    reader.follow(page)


@pytest.mark.parametrize(
    "snippet",
    [
        "```python\nimport sdpcore\nsdpcore.walk()\n```",
        "1. Indented:\n\n   ```sh\n   false | cat\n   true\n   ```",
        "```sh\n# Needs Docker\nif then\n```",
        "```sh\necho '{\"status\": 422}'\n```",
        '```json\n{"kind": "sample", "sites": {"grid": [0]}}\n```',
        "```\nsdp run\n```",
    ],
)
def test_a_broken_snippet_fails(reader, snippet):
    Path("page.md").write_text(snippet)
    with pytest.raises((AssertionError, AttributeError, sdpcore.RequestError)):
        reader.follow(Path("page.md"))


def test_links_lead_to_files_and_headings():
    def prose(page):
        return FENCE.sub("", page.read_text(encoding="utf-8"))

    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        text = re.sub(r"`[^`\n]*`", "", prose(page))
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name(page)}: {file}#{anchor}")
    assert not broken, "\n".join(broken)
