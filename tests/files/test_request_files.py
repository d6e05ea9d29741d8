import pytest

from sdpcore import RequestError, load_request
from sdpcore.files import examples
from tests.support import ROOT

REQUEST = {"kind": "sample", "sites": {"grid": [8]}, "leftover": 1e-6, "seed": 10, "label": "no"}
SPELLINGS = {
    "a.json": '{"kind": "sample", "sites": {"grid": [8]}, "leftover": 1e-6, "seed": 10, "label": "no"}',
    "a.toml": 'kind = "sample"\nleftover = 1e-6\nseed = 10\nlabel = "no"\n[sites]\ngrid = [8]\n',
    "a.yaml": "kind: sample\nsites:\n  grid: [8]\nleftover: 1e-6\nseed: 010\nlabel: no\n",
    "A.YML": "---\n{kind: sample, sites: {<<: {grid: [8]}}, leftover: 1.0E-6, seed: 10, label: no}\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_language_gives_the_same_request(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(SPELLINGS[name], encoding=encoding, newline=newline)
    assert load_request(tmp_path / name) == REQUEST


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{"kind": "sample",\n}', 'a.json is not valid JSON: .*line .*sample", }'),
        ("a.json", b'{"seed": 1, "seed": 2}', "'seed' is given a second time"),
        ("a.json", b"[1]", "should hold one request"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.json", "{}".encode("utf-16"), "save it again as UTF-8"),
        ("a.toml", b"kind = sample", "not valid TOML: .*line 1"),
        ("a.yaml", b"seed: 1\nseed: 2", "line 2 gives 'seed' a second time"),
        ("a.yaml", b"sites: [1,\nseed: }", "not valid YAML"),
        ("a.yaml", b"seed: !!python/name:os.getcwd", "not valid YAML"),
        ("a.yaml", b"", "should hold one request"),
        ("a.yaml", b"sites: absent.csv", "sites: cannot read .*absent.csv: No such file"),
        ("a.yaml", b"sites: book.xlsx", "save its sheet as CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RequestError, match=cause):
        load_request(tmp_path / name)


def test_examples_are_the_shipped_files():
    assert examples()["truncation"] == load_request(ROOT / "examples" / "truncation.json")
