"""Reads Stim's detector error models and circuits, and refuses those that are too large."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from playout.errors import PlayoutError, require
from playout.runs.reading import encoding_of, read_whole

if TYPE_CHECKING:
    import stim

T = TypeVar("T")

MAX_BYTES = 2**27
MAX_NESTING = 32
MAX_BLOCKS = 100_000
MAX_WORDS = 20_000_000  # Instructions and their targets, with `repeat` blocks unrolled.
MAX_MECHANISMS = 2_000_000
MAX_DETECTORS = 500_000
MAX_OBSERVABLES = 4096
MAX_QUBITS = 2**20

_PIECE = 2**20  # Characters that are checked at a time, with the rest of their last line.
_SPACE_OR_X = b" " * 33 + b"x" * 223
_TAGS_AND_COMMENTS = re.compile(r"\[(?<=\w\[)[^\]\n]*\]?|#.*")
_ARGUMENTS = re.compile(r"\([^)\n]*\)?")


class Error(NamedTuple):
    """An `error` instruction's whole effect, which a decomposition with `^` does not change."""

    p: float
    detectors: tuple[int, ...]  # In order. One that is named twice cancels.
    observables: tuple[int, ...]


def read_model(name: str) -> "stim.DetectorErrorModel":
    """The model in a file that holds a detector error model or a circuit."""
    source = read_source(name)
    return naming(name, lambda: model_of(source))


def read_source(name: str) -> "stim.DetectorErrorModel | stim.Circuit":
    """The detector error model or the circuit that a file holds."""
    require("stim", "Reading an error model", "qec")
    import stim

    data = read_whole(name, MAX_BYTES, "error model")

    def parse() -> "stim.DetectorErrorModel | stim.Circuit":
        text = data.decode(encoding_of(data)).replace("\r", "\n") + "\n"
        if "\0" in text:
            raise ValueError("it is not text.")
        _check_unrolled(text)
        try:
            return stim.DetectorErrorModel(text)
        except IndexError:  # How Stim says that a word is none of a model's.
            return stim.Circuit(text)

    return naming(name, parse)


def naming(name: str, work: Callable[[], T]) -> T:
    """Do some work on a file's model, with the file's name in any refusal."""
    try:
        return work()
    except PlayoutError as error:
        raise PlayoutError(f"{name}: {error}") from None
    except (ValueError, IndexError) as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise PlayoutError(
            f"{name} is no detector error model, nor a circuit that Stim can analyse: {reason}"
        ) from None


def model_of(source: "stim.DetectorErrorModel | stim.Circuit") -> "stim.DetectorErrorModel":
    """The model itself, or the circuit's: decomposed if Stim can. Its size is checked first."""
    require("stim", "Reading an error model", "qec")
    import stim

    if not isinstance(source, stim.DetectorErrorModel | stim.Circuit):
        raise PlayoutError(
            f"The model must be a stim.DetectorErrorModel or a stim.Circuit, not "
            f"{type(source).__name__}. For a file, use stim.DetectorErrorModel.from_file."
        )
    _check_unrolled(str(source))
    _check_count(source.num_detectors, MAX_DETECTORS, "detectors")
    _check_count(source.num_observables, MAX_OBSERVABLES, "observables")
    if isinstance(source, stim.Circuit):
        _check_count(source.num_qubits, MAX_QUBITS, "qubits")
        analyse = source.detector_error_model
        try:
            model = analyse(decompose_errors=True, approximate_disjoint_errors=True)
        except ValueError:
            model = analyse(approximate_disjoint_errors=True)
        return model_of(model)
    _check_count(source.num_errors, MAX_MECHANISMS, "mechanisms")
    return source


def flat_lines(model: "stim.DetectorErrorModel") -> list[str]:
    """The instructions as text, with no blocks, shifts or tags."""
    return str(model.without_tags().flattened()).splitlines()


def errors_of(model: "stim.DetectorErrorModel") -> Iterator[Error]:
    """Each `error` of a model whose size has been checked, in the order of `flat_lines`."""
    for line in flat_lines(model):
        if line.startswith("error"):
            head, *targets = line.split()
            named: dict[str, set[int]] = {"D": set(), "L": set()}
            for target in targets:
                if target != "^":
                    named[target[0]] ^= {int(target[1:])}
            yield Error(float(head[6:-1]), tuple(sorted(named["D"])), tuple(sorted(named["L"])))


def _check_unrolled(text: str) -> None:
    """Count words and mechanisms as if blocks were unrolled. Stim crashes on deep nesting."""
    repeats, words, mechanisms, braces = [1], 0, 0, 0
    for body, brace in _up_to_each_brace(text):
        words += repeats[-1] * max(1, _word_count(body))
        mechanisms += repeats[-1] * (body.count("error ") - body.count("_error "))
        if brace == "{":
            count = "".join(body.rsplit(None, 1)[-1:])
            repeats.append(repeats[-1] * (int(count[:30]) if count.isdecimal() else 1))
        elif brace and len(repeats) > 1:
            repeats.pop()
        if (braces := braces + len(brace)) > 2 * MAX_BLOCKS:
            raise PlayoutError(
                f"The model has over {MAX_BLOCKS:,} `repeat` blocks, the limit. "
                "Write it with Stim's `flattened()`."
            )
        if len(repeats) > MAX_NESTING + 1:
            raise PlayoutError(
                f"The model's `repeat` blocks are nested over the limit of {MAX_NESTING} deep. "
                "Check that it is the right one."
            )
        if words > MAX_WORDS:
            raise PlayoutError(
                f"With its `repeat` blocks unrolled, the model is over the limit of {MAX_WORDS:,} "
                "instructions and targets. Use fewer rounds."
            )
    _check_count(mechanisms, MAX_MECHANISMS, "mechanisms")


def _word_count(text: str) -> int:
    """As `len(text.split())`, without making millions of strings."""
    marks = text.encode().translate(_SPACE_OR_X)
    return marks.startswith(b"x") + marks.count(b" x")


def _up_to_each_brace(text: str) -> Iterator[tuple[str, str]]:
    """Stretches of the text without tags, comments or arguments, each with any brace after it."""
    for lines in re.finditer(rf"(?s:.{{1,{_PIECE}}}).*", text):
        plain = lines[0]
        if "[" in plain or "#" in plain:  # This is many times as fast as a search that fails.
            plain = _TAGS_AND_COMMENTS.sub("", plain)
        plain = _ARGUMENTS.sub(" ", plain)
        if "{" in plain or "}" in plain:
            yield from ((found[1], found[2]) for found in re.finditer(r"([^{}]*)([{}]?)", plain))
        else:
            yield plain, ""


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise PlayoutError(
            f"The model has {count:,} {what}, and the limit is {limit:,}. Use a smaller one."
        )
