from gwsel.cli.main import run

run()
