"""The command line: a table of commands, and a parser of their flags."""
