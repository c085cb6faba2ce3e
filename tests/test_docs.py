"""Every example runs. Those that take long run at a smaller size."""

import re
import shlex
import subprocess
import sys
import types

import pytest

from scripts.examples import BLOCK, ROOT, figures, run_command, run_page
from scripts.notebooks import TUTORIALS, notebook

PAGES = [ROOT / "README.md", *sorted({*ROOT.glob("docs/*.md")} - {*TUTORIALS})]
QUICK = {"files", "index"}
LONGEST = {"README", "cookbook", "design", "hypotheses", "leaderboard", "performance"}
LONGEST |= {"choices", "reproduction", "people"}
SMALLER = {
    "--participants 1000000": "--participants 100",
    "repeats=500": "repeats=4, participants=1, starts=1",
    '["gp", "exam"]': '["last_y", "joined_dots"]',
}
RUN_TWICE = {
    ("README.md", "induce reproduce"),  # As in reproduction.md.
    ("people.md", "python -m scripts.learn_from_people FOLDER"),  # As in test_scripts.py.
    ("hypotheses.md", "python scripts/hypotheses.py FOLDER hypotheses"),  # Likewise.
}
RUNNER = "python scripts/run.py "
RUN_BY_CI = [
    line.removeprefix("python3 scripts/run.py ").removesuffix(" --tiny &")
    for line in (ROOT / ".ci/run").read_text("utf-8").splitlines()
]


def has_examples(page):
    return re.search("```(python|sh)\n", page.read_text("utf-8"))


def marks_of(page):
    if page.stem in QUICK:
        return []
    return [pytest.mark.slow, pytest.mark.longest] if page.stem in LONGEST else [pytest.mark.slow]


@pytest.fixture
def slurm_on_loopback(monkeypatch):
    """A local cluster stands in for the one that SLURM would start."""
    import distributed

    def cluster(**_):
        local = distributed.LocalCluster(
            n_workers=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
        )
        # Closing scales to 0, which must stop the worker before the scheduler.
        local.scale = lambda n=1, jobs=None: distributed.LocalCluster.scale(local, n)
        return local

    monkeypatch.setitem(sys.modules, "dask_jobqueue", types.SimpleNamespace(SLURMCluster=cluster))


@pytest.mark.usefixtures("slurm_on_loopback")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=marks_of(page))
        for page in filter(has_examples, PAGES)
    ],
)
def test_examples_run(page, tmp_path, monkeypatch, capfd, request):
    def run(line):
        line = line.removeprefix(RUNNER)
        if line in RUN_BY_CI or line.startswith("pytest") or (page.name, line) in RUN_TWICE:
            return
        line = line.replace("benchmarks.commands", "benchmarks.commands --alone")
        if "FOLDER" in line:
            line = line.replace("FOLDER", str(request.getfixturevalue("participant_data")))
        if not line.startswith("python "):
            return run_command(line)
        words = [str(ROOT / w) if w.startswith("scripts/") else w for w in shlex.split(line)[1:]]
        output = subprocess.check_output([sys.executable, *words, "--small"], text=True)
        # A baseline's undefined correlation is shown as NaN, so only statuses count here.
        assert not re.search("imprecise|not_finite", output)

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    text = page.read_text("utf-8")
    for large, small in SMALLER.items():
        text = text.replace(large, small)
    run_page(text, tmp_path, run)
    assert not re.search(r"\bnan\b|imprecise|not_finite", capfd.readouterr().out, re.IGNORECASE)
    for figure in figures(text):
        assert (tmp_path / figure.name).exists() and (page.parent / figure).exists()


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_each_notebook_is_built_from_its_page(page):
    assert page.with_suffix(".ipynb").read_text("utf-8") == notebook(page.read_text("utf-8"))


def words_and_numbers(text):
    number = r"-?\d+\.?\d*"
    return re.sub(number, " ", text).split(), [float(it) for it in re.findall(number, text)]


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_notebook_runs_and_prints_what_its_page_shows(page, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)
    cells = nbclient.execute(nbformat.read(page.with_suffix(".ipynb"), 4), cwd=tmp_path).cells
    printed = {
        cell.source: "".join(
            it.text for it in cell.get("outputs", ()) if it.get("name") == "stdout"
        )
        for cell in cells
    }
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["language"] == "sh":
            run_page(block[0], tmp_path)
            continue
        words, numbers = words_and_numbers(block["output"].strip().removeprefix("```text")[:-3])
        found = words_and_numbers(printed[block["code"].strip()])
        # Another machine may round the last digit the other way.
        assert found == (words, pytest.approx(numbers, rel=0.05, abs=0.11))
