"""The examples, and all the Python in the README, the docs and the docstrings, must run."""

import dataclasses
import doctest
import inspect
import pkgutil
import re
import runpy
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import validate

import pbsvm
import pbsvm.plotting
from pbsvm.bounds.registry import METHODS
from pbsvm.svm_bounds.request import SVM_METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    "bound_against_eta": "",
    "patient_report": "this model and these rows: True",
    "data_frame": "about these rows: True",
    "decision_boundary": "",
    "grid_search": "cross-validated error",
    "published_theorems": "five scales",
    "router": "of them wrongly",
    "two_cohorts": "made without these rows",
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
def test_code_runs_and_links_lead_somewhere(page, request):
    for methods in (METHODS, SVM_METHODS):
        request.addfinalizer(partial(methods.__setitem__, slice(None), list(methods)))
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, page.name, "exec"), names)
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_prints_what_its_comments_say(capsys):
    block = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[0]
    exec(block, {})
    assert capsys.readouterr().out.split() == re.findall(r"# (0\.\d+)", block) != []


def test_the_reference_names_every_public_name_and_parameter():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = [getattr(m, n) for m in (pbsvm, pbsvm.plotting) for n in m.__all__ if n[0] != "_"]
    words = {thing.__name__ for thing in public}
    for thing in (*public[: len(pbsvm.__all__) - 1], pbsvm.PriorSVC().bound):
        words |= set(inspect.signature(thing).parameters)
    assert words - set(re.findall(r"\w+", page)) == set()


def public_calls():
    for module in (pbsvm, pbsvm.plotting):
        for name in set(module.__all__) - {"__version__"}:
            yield f"{module.__name__}.{name}"
            members = vars(thing) if inspect.isclass(thing := getattr(module, name)) else {}
            for member, value in members.items():
                is_call = inspect.isfunction(value) or isinstance(value, classmethod)
                if (
                    is_call
                    and not member.startswith("_")
                    or member in ("decision_function", "predict_proba")
                ):
                    yield f"{module.__name__}.{name}.{member}"


@pytest.mark.parametrize("path", sorted(public_calls()))
def test_every_public_call_has_a_numpydoc_docstring(path):
    # A summary may start on the first line, and further sections are optional.
    waived = {"GL01", "GL02", "ES01", "SA01", "EX01", "SS02", "SS05", "RT02", "PR08"}
    if dataclasses.is_dataclass(pkgutil.resolve_name(path)):
        waived.add("PR01")  # Users read these, and never make them.
    assert [error for error in validate(path)["errors"] if error[0] not in waived] == []


@pytest.mark.parametrize("path", sorted(public_calls()))
def test_every_public_name_has_an_example_and_every_example_runs(path):
    thing = pkgutil.resolve_name(path)
    names = vars(pbsvm) | vars(pbsvm.plotting)
    test = doctest.DocTestParser().get_doctest(thing.__doc__, names, path, None, 0)
    is_method = path.removeprefix("pbsvm.").removeprefix("plotting.").count(".")
    assert test.examples or is_method
    assert doctest.DocTestRunner().run(test).failed == 0
