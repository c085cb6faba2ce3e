"""The command `induce`. JAX and pandas are imported only once a verb runs."""

import atexit
import gc
import logging
import os
import signal
import sys

import typer

from induce.causal import verbs as causal
from induce.choice import verbs as choice
from induce.cli import general
from induce.cli.commands import NotingRepeats, command
from induce.execution.compiling.deep_calls import with_deep_stack
from induce.function import verbs as function
from induce.messages import InputError, log

app = typer.Typer(
    help="Bayesian models of how people learn functions, causes and rewards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=NotingRepeats)(general.reproduce)
app.command()(general.models)
app.command()(general.responses)
for name, about, verbs in (
    ("function", "Function learning (Griffiths et al., 2008).", function.VERBS),
    ("causal", "Causal induction (Tenenbaum & Griffiths, 2000).", causal.VERBS),
    ("choice", "Choices among options, as in bandit tasks (Wu et al., 2018).", choice.VERBS),
):
    app.add_typer(field := typer.Typer(help=about, no_args_is_help=True), name=name)
    for verb in verbs:
        field.command(cls=NotingRepeats)(command(verb))


class _Notes(logging.Handler):
    """Prints notes, and the errors that a run outlives, such as a plot that failed."""

    has_error = False

    def emit(self, record: logging.LogRecord) -> None:
        is_error = record.levelno >= logging.ERROR
        self.has_error |= is_error
        print(f"{'Error' if is_error else 'Note'}: {record.getMessage()}", file=sys.stderr)


def main() -> None:
    """Run the command. A mistake of the user's ends it with one line and the exit status 2."""
    # XLA logs a false alarm about the CPU's features for each program that it loads from its
    # cache, whose key holds those features. Real failures still arrive as exceptions.
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Tracing makes millions of objects, and Python would keep stopping to look for garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Nor need it look as it ends.
    log.addHandler(handler := _Notes())
    # A scheduler's polite kill then clears away any half-written draft, as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with_deep_stack(lambda: app(prog_name="induce"))
    except SystemExit as ending:
        sys.exit(ending.code or int(handler.has_error))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        signal.signal(signal.SIGTERM, usual)
