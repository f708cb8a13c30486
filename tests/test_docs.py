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
from sklearn.datasets import make_moons

import pbsvm
import pbsvm.plotting
from pbsvm.bounds.registry import METHODS
from pbsvm.svm_bounds.request import SVM_METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README = PAGES[0].read_text(encoding="utf-8")
#: A block of Python, and the block of text after it that shows its output, if there is one.
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
EXAMPLES = {
    "bound_against_eta": "",
    "month_by_month": "The earlier guarantee on the accepted error",
    "patient_report": "this model and these rows: True",
    "data_frame": "about these rows: True",
    "decision_boundary": "",
    "grid_search": "cross-validated error",
    "prior_against_svc": "differ by 0.0%",
    "published_theorems": "five scales",
    "router": "of them wrongly",
    "two_cohorts": "on held-out rows",
    "quick_start": "SVC: test error",
    "sensitivity_specificity": "sensitivity: recall of class 'diabetic'",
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
    assert plt.get_fignums(), "The gallery needs a picture."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_prints_what_is_shown_and_links_lead_somewhere(page, request, capsys):
    for methods in (METHODS, SVM_METHODS):
        request.addfinalizer(partial(methods.__setitem__, slice(None), list(methods)))
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block, shown in CODE_AND_OUTPUT.findall(text):
        exec(compile(block, page.name, "exec"), names)
        printed = capsys.readouterr().out
        shown = shown or "".join(re.findall(r"^print\(.*\)  # (.+\n)", block, re.MULTILINE))
        if shown:
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("call", re.findall(r"^\| `(.+?)`", README, re.MULTILINE))
def test_each_call_in_the_readmes_table_gives_a_certificate(call):
    X, y = make_moons(200, noise=0.1, random_state=0)
    X_unlabeled, _ = make_moons(200, noise=0.1, random_state=1)
    names = vars(pbsvm) | {"X": X, "y": y, "X_unlabeled": X_unlabeled}
    model = eval(call if ".fit(" in call else f"{call}.fit(X, y)", names)
    assert model.certificate_.matches(X, y, model)


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = {*pbsvm.__all__, *(f"plotting.{name}" for name in pbsvm.plotting.__all__)}
    assert set(re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)) == public - {"__version__"}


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
    test = doctest.DocTestParser().get_doctest(thing.__doc__, {}, path, None, 0)
    is_method = path.removeprefix("pbsvm.").removeprefix("plotting.").count(".")
    assert test.examples or is_method
    assert doctest.DocTestRunner().run(test).failed == 0
