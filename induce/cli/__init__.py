"""The command `induce`. JAX and pandas are imported only once a verb runs."""

import logging
import os
import signal
import sys

import typer

from induce.cli import causal, function, general
from induce.messages import InputError, log

app = typer.Typer(
    help="Bayesian models of how people learn functions and causes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(general.reproduce)
app.command()(general.models)
app.add_typer(function.app, name="function")
app.add_typer(causal.app, name="causal")


def main() -> None:
    # XLA logs a false alarm about the CPU's features for each program that it loads from its
    # cache, whose key holds those features. Real failures still arrive as exceptions.
    # 1 is what a parent process passes on once it has imported JAX.
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    log.addHandler(handler)
    # A scheduler's polite kill then clears away any half-written draft, as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="induce")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        signal.signal(signal.SIGTERM, usual)
