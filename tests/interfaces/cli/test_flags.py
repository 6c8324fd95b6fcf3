"""Repeated flags, wrong flags, and flags from files."""

import argparse
import json
import re
import shlex
from pathlib import Path

import pytest

import gwsel
from gwsel.interfaces.cli.flags import parser_of
from gwsel.interfaces.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_a_repeated_flag_adds_up_or_is_refused(command, capsys):
    parser = parser_of(command)
    actions = [action for action in parser._actions if action.nargs != 0]
    for action in actions:
        action.required = False
    for action in actions:
        name, values = action.option_strings[0], list(action.choices or "12")[:2]
        words = [name, values[0], name, values[-1]]
        narrows = name in ("--keep", "--extract", "--extract-range", "--chr", "--focus")
        if (action.nargs == "+" and not narrows) or isinstance(action, argparse._AppendAction):
            assert list(map(str, getattr(parser.parse_args(words), action.dest))) == values
        else:
            with pytest.raises(SystemExit, match="2"):
                parser.parse_args(words)
            assert f"{name} is given twice" in capsys.readouterr().err


def test_the_command_uses_that_parser(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "--out", "a", "--out=b"])
    assert "gwsel fit: error: --out is given twice" in capsys.readouterr().err


def test_negative_numbers_are_values():
    codes = ["-3,-1", "-999", "-1e9"]
    assert parser_of("fit").parse_args(["--real-values", *codes]).real_values == codes


def help_of(capsys, *command):
    """The examples and the common flags, which must be the first two sections of the help."""
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    _usage, _summary, examples, common, *_ = capsys.readouterr().out.split("\n\n")
    assert examples.startswith("Example:") and common.startswith("Common flags:")
    return [shlex.split(line)[1:] for line in examples.splitlines()[1:]], re.findall(
        r"(?m)^  (--[\w-]+)", common
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_opens_with_an_example_that_parses_and_with_its_flags(command, capsys):
    ((name, *words),), common = help_of(capsys, command)
    assert name == command and vars(parser_of(name).parse_args(words))
    assert {word for word in words if word.startswith("--")} <= set(common)
    assert len(set(common)) == len(common) <= 15


def test_the_first_help_opens_with_examples_and_common_flags(capsys):
    examples, common = help_of(capsys)
    assert examples[0][0] == "fit" and {"--bfile", "--pheno", "--out", "--memory"} <= set(common)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capsys, *words):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("fit --pheno_name y", "--pheno-name"),
        ("fit --covar a b --thread=2", "--threads"),
        ("scan -bfile a", "--bfile"),
        ("score --modle m", "--model"),
        ("submit --BFILE a", "--bfile"),
        ("fit --mfa 0.01", "--maf"),
    ],
)
def test_a_wrong_flag_names_the_nearest_and_the_commands_help(capsys, line, nearest):
    command = line.split()[0]
    assert refusal(capsys, *line.split()).endswith(f"did you mean {nearest}? (see gwsel {command} --help)")


def test_wrong_commands_and_stray_words(capsys):
    assert refusal(capsys, "scna", "--bfile", "a").endswith("did you mean scan? (see gwsel --help)")
    assert "give a command: fit, " in refusal(capsys)
    assert refusal(capsys, "fit", "cohort").endswith("cohort (see gwsel fit --help)")


@pytest.mark.parametrize(
    "line",
    [
        "fit --zzz",
        "fit --max-iter 5",
        "fit --fam a",
        "fit --bed a",
        "scan --glm",
        "score --maf",
        "clump",
        "predict",
    ],
)
def test_a_word_that_is_no_slip_of_a_right_one_gets_no_suggestion(capsys, line):
    said = refusal(capsys, *line.split())
    assert "is not a" in said and "did you mean" not in said


def test_a_file_gives_the_flags_that_a_shell_would():
    text = (
        "# Height\n--bfile 'my data' \\\n\n  --covar a b#2  # don't forget c\n--refit @more --queue @server"
    )
    Path("job").write_text(text, encoding="utf-8-sig", newline="\r\n")
    Path("more").write_text('--pheno-name "Größe #1"', encoding="utf-8")
    typed = [
        "--bfile",
        "my data",
        "--covar",
        "a",
        "b#2",
        "--refit",
        "--pheno-name",
        "Größe #1",
        "--queue=@server",
    ]
    parse = parser_of("submit").parse_args
    assert parse(["--maf", "@job", "--covar", "c"]) == parse(["--maf", *typed, "--covar", "c"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the file of flags job: No such file"),
        (b"\xff\xfe-\0", "cannot read the file of flags job: it is not UTF-8 text"),
        (b"--refit\n--fols 5", "job, line 2: --fols is not a flag of this command; did you mean --folds?"),
        (b"\n--folds five", "job, line 2: argument --folds: invalid int value"),
        (b"--out 'a", "job, line 1: no closing quotation"),
        (b"--refit\nfolds 5", "job, line 2: unrecognized arguments: folds 5"),
        (b"--seed 2", "job, line 1: --seed is given twice"),
        (b"@job", "the file of flags job is named twice"),
    ],
)
def test_errors_name_the_file_and_the_line(capsys, content, message):
    if content:
        Path("job").write_bytes(content)
    assert message in refusal(capsys, "fit", "@job", "--seed", "1")


def test_a_value_that_is_out_of_range_names_the_file(capsys):
    Path("job").write_text("--folds 1")
    assert main(["fit", "@job"]) == 2
    assert "job, line 1: --folds must be at least 2" in capsys.readouterr().err


def test_the_recorded_command_needs_no_file():
    gwsel.simulate("c", samples=60, variants=20, causal=1)
    Path("job").write_text("--bfile c\n--pheno c.pheno --pheno-name quant")
    assert main(["epistasis", "@job", "--out", "o 1"]) == 0
    recorded = json.loads(Path("o 1.epistasis.summary.json").read_text())["provenance"]["command"]
    assert shlex.split(recorded) == ["gwsel", "epistasis", *Path("job").read_text().split(), "--out", "o 1"]


def test_no_result_replaces_the_file(capsys):
    gwsel.simulate("c", samples=60, variants=20, causal=1)
    Path("o.log").write_text(text := "--bfile c --pheno c.pheno --pheno-name quant --out o")
    assert main(["fit", "@o.log"]) == 2
    assert "o.log is an input of this run" in capsys.readouterr().err and Path("o.log").read_text() == text
