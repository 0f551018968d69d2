from semblant.cli import run

run()
