"""What `help`, tab completion and a type checker see of the public functions."""

import inspect
import os
import pydoc
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import gwsel
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.interfaces.cli.flags import parser_of
from gwsel.runtime.options.base import flag

ROOT = Path(__file__).parents[1]
SCRIPT = """
import gwsel

one = gwsel.fit("cohort", "traits.tsv", pheno_name="height", l1_ratio=[0.5, 1], covar=["a", "b"])
reveal_type(one)  # FitResult
reveal_type(gwsel.fit(bfile="cohort"))  # FitResult
reveal_type(gwsel.fit("cohort", pheno_name=["height", "bmi"]))  # FitResults
reveal_type(gwsel.fit("cohort", pheno_name="all")["bmi"])  # FitResult
reveal_type(gwsel.scan("cohort"))  # ScanResult
reveal_type(gwsel.score(gwsel.load("height"), "other"))  # ScoreResult
one.predict("other", min_matched=0.5, real_values=-1)
gwsel.fit("cohort", l1_ration=0.5)  # error
gwsel.fit("cohort", folds="ten")  # error
gwsel.simulate("cohort", sample=100)  # error
one.predict("other", min_match=0.5)  # error
one.weigths  # error
"""


@pytest.mark.parametrize("name", [name for name in COMMANDS if name in gwsel.__all__])
def test_every_flag_is_a_keyword_that_help_explains(name):
    function = getattr(gwsel, name)
    parameters = inspect.signature(function).parameters
    flags = set(parser_of(name)._option_string_actions) - {"-h", "--help"}
    assert flags == {flag(keyword) for keyword in parameters} - {"--genotypes", "--verbose"}
    shown = pydoc.render_doc(function)
    for option in (option for group in getattr(function, "groups", ()) for option in fields(group)):
        assert parameters[option.name].default == option.default
        assert f"{option.name}: {option.metadata['help'][:12]}" in shown


def test_a_method_shows_its_keywords():
    parameters = inspect.signature(
        gwsel.load(ROOT / "tests/interfaces/api/saved/version1").predict
    ).parameters
    assert list(parameters)[:3] == ["genotypes", "covar", "fixed"]
    assert parameters["match_by"].default == "auto" and "real_values" in parameters


def test_a_misspelt_keyword_names_the_right_one():
    with pytest.raises(TypeError, match="did you mean 'l1_ratio'"):
        gwsel.fit("cohort", l1_ration=0.5)


def test_the_stub_and_the_reference_are_current():
    assert subprocess.call([sys.executable, ROOT / "scripts/write_reference.py", "--check"]) == 0


def test_a_type_checker_knows_the_keywords_and_the_results(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(SCRIPT)
    # Other libraries stay unread, which saves most of the time.
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "user.py"]
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    found = re.findall(r'user.py:(\d+): (?:(error)|note: Revealed type is "[\w.]*?(\w+)")', said)
    lines = enumerate(SCRIPT.splitlines(), 1)
    expected = {(str(number), line.partition("# ")[2]) for number, line in lines if "# " in line}
    assert {(number, error or kind) for number, error, kind in found} == expected, said
