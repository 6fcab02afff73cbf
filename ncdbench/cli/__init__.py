"""The command line. Each command imports its library inside its function, so `--help` stays quick."""

import sys

import typer

from ncdbench.errors import TrainingError, UserError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app()
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
