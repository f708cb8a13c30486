"""The examples, and all the Python in the README, the docs and the docstrings, must run."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import pbsvm
import pbsvm.plotting

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    "bound_against_eta": "",
    "patient_report": "about these rows: True",
    "data_frame": "about these rows: True",
    "decision_boundary": "",
    "grid_search": "cross-validated error",
    "published_theorems": "five scales",
    "quick_start": "SVC: test error",
    "sensitivity_specificity": "sensitivity: recall of class 'malignant'",
}
pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    output = capsys.readouterr().out
    assert EXAMPLES[path.stem] in output
    assert output or plt.get_fignums()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, page.name, "exec"), names)
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "module", [pbsvm.estimator, pbsvm.search, pbsvm.certified], ids=lambda m: m.__name__
)
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)


def test_the_reference_names_every_public_name_and_parameter():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = [getattr(m, n) for m in (pbsvm, pbsvm.plotting) for n in m.__all__ if n[0] != "_"]
    words = {thing.__name__ for thing in public}
    for thing in (*public[: len(pbsvm.__all__) - 1], pbsvm.PriorSVC().bound):
        words |= set(inspect.signature(thing).parameters)
    assert words - set(re.findall(r"\w+", page)) == set()
