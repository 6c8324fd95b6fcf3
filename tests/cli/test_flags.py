"""No flag of any command is overridden by a later one."""

import argparse
from importlib import import_module

import pytest

from gwsel.cli.flags import Parser
from gwsel.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_a_repeated_flag_adds_up_or_is_refused(command, capsys):
    parser = Parser()
    import_module(f"gwsel.cli.{command}").configure(parser)
    actions = [action for action in parser._actions if action.nargs != 0]
    for action in actions:
        action.required = False
    for action in actions:
        name, values = action.option_strings[0], list(action.choices or "12")[:2]
        words = [name, values[0], name, values[-1]]
        if action.nargs == "+" or isinstance(action, argparse._AppendAction):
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
    parser = Parser()
    parser.add_argument("--codes", nargs="+")
    assert parser.parse_args(["--codes", "-3,-1", "-999", "-1e9"]).codes == ["-3,-1", "-999", "-1e9"]
