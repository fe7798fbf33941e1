"""`amvl bench`: measurements that anyone can repeat."""

import typer

app = typer.Typer(help="Measure recall and speed.", no_args_is_help=True)
