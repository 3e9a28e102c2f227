"""Finds the subcommand, keeps standard output clean, and turns errors into exit codes."""

import contextlib
import gc
import importlib
import io
import json
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

import playout
from playout.errors import PlayoutError, PlayoutWarning, WorkerError, did_you_mean, printable
from playout.nets.threads import allow_process_settings
from playout.runs.progress import unfailing

# Each module has `main(arguments)`, which gives the JSON object and the closing message.
_COMMANDS = {
    "train": ("playout.cli.train", "train a policy on a Gymnasium environment"),
    "resume": ("playout.cli.resume", "go on with a stopped run, or extend a finished one"),
    "eval": ("playout.cli.evaluate", "play a run's best policy, and report its return"),
    "report": ("playout.cli.report", "compare runs on one HTML page"),
    "export": ("playout.cli.export", "write a policy as ONNX, or a solved game's as JSON"),
    "coach": ("playout.cli.coach", "teach a policy by corrections, with no reward"),
    "plan": ("playout.cli.plan", "search a simulator for a good episode, with no training"),
    "solve": ("playout.cli.solve", "solve a game, such as poker, by self-play"),
    "play": ("playout.cli.play", "play a solved game against its bot"),
    "postflop": ("playout.cli.postflop", "solve a flop, turn or river spot of hold'em"),
    "toric": ("playout.cli.toric", "train, run and compare decoders of the toric code"),
    "qec": ("playout.cli.qec", "decode any Stim error model, and fit one to recorded shots"),
    "fold": ("playout.cli.fold", "find the best fold of a lattice protein"),
    "pipeline": ("playout.cli.pipeline", "run and schedule MIPS code on a five-stage pipeline"),
}
_FILE_WRITERS = {"playout", "filelock", "imageio", "matplotlib", "numpy", "PIL", "tensorboardX"}


def run() -> NoReturn:
    """The entry point of the process."""
    # Importing JAX makes a great many objects that live for good. Collecting seldom, and not at
    # all on the way out, saves a good part of a short run.
    gc.set_threshold(100_000, 20, 100)
    allow_process_settings()
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:  # In place of a closed standard stream.
        os.set_inheritable(spare, True)
    os.close(spare)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a character, as cp1252 does.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stdout = unfailing(sys.stdout or os.fdopen(1, "w"))
    sys.stderr = unfailing(sys.stderr or os.fdopen(2, "w"))
    usual = warnings.formatwarning
    warnings.formatwarning = lambda message, category, *where: (  # type: ignore[assignment]
        f"playout: warning: {printable(str(message))}\n"
        if category is PlayoutWarning
        else usual(message, category, *where)
    )
    code = main(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def main(arguments: Sequence[str]) -> int:
    """Run one command. Gives 0, 2 for bad input, 1 if the system failed, or 130 for Ctrl-C."""
    try:
        if output := _dispatch(arguments):
            print(output, flush=True)
    except PlayoutError as error:
        return _fail(str(error), 2, error)
    except WorkerError as error:
        return _fail(str(error), 1, error)
    except OSError as error:
        if error.errno is None or _from_user_code(error):
            raise
        where = f" ({error.filename})" if error.filename else ""
        return _fail(f"{error.strerror}{where}.", 1, error)
    except KeyboardInterrupt as error:
        return _fail("Interrupted.", 130, error)
    return 0


def _dispatch(arguments: Sequence[str]) -> str:
    name, *rest = [argument for argument in arguments if argument != "--json"] or [""]
    if name in ("-h", "--help"):
        return _overview()
    if name == "--version":
        return f"playout {playout.__version__}"
    if name not in _COMMANDS:
        remedy = did_you_mean(name, _COMMANDS) or f" The commands are {', '.join(_COMMANDS)}."
        raise PlayoutError(
            (f"There is no command {name!r}." if name else "Name a command.") + remedy
        )
    as_json = "--json" in arguments and not {"-h", "--help", "--help-all"} & set(rest)
    with _stdout_to_stderr() if as_json else contextlib.nullcontext():
        result, message = importlib.import_module(_COMMANDS[name][0]).main(rest)
    if not as_json:
        return printable(message)
    if message:
        print(printable(message), file=sys.stderr)
    return json.dumps(result)


def _overview() -> str:
    commands = "\n".join(f"  {name:10}{summary}" for name, (_, summary) in _COMMANDS.items())
    return (
        f"usage: playout COMMAND [flags]\n\ncommands:\n{commands}\n\n"
        "`playout COMMAND --help` lists a command's flags, and --version gives the version.\n\n"
        "example:\n  playout train CartPole-v1"
    )


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Divert whatever an environment prints, from Python or from C."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            import ctypes

            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def _from_user_code(error: OSError) -> bool:
    """Such an error needs its traceback. Others come from the system, as with a full disk."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames}
    return bool(packages - sys.stdlib_module_names - _FILE_WRITERS)


def _fail(message: str, code: int, error: BaseException | None = None) -> int:
    lines = [f"playout: {message}", *getattr(error, "__notes__", [])]
    print(printable("\n".join(lines)), file=sys.stderr)
    return code
