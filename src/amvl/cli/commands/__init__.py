"""One function for each command. `amvl.cli.app.COMMANDS` lists them."""
