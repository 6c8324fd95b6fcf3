from gwsel.interfaces.cli.main import run

run()
