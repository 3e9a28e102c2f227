import codecs
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playout import PlayoutError
from playout.learning.algorithms.dqn import DQNTrainConfig
from playout.runs.config import format_config, merge_config, read_config

CLEAN = '# café\nsteps = 5000\nhidden = [8, 4]\nn_step = 2\n[env_kwargs]\nmap-name = "8x8"\n'
VALUES = {"steps": 5000, "hidden": [8, 4], "n_step": 2, "env_kwargs": {"map-name": "8x8"}}


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.replace("n_step", "n-step").rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it(data):
    Path("c.toml").write_bytes(data)
    assert read_config("c.toml") == VALUES
    assert merge_config("c.toml", {"steps": 1}) == VALUES | {"steps": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"steps = 1\nalgo = dqn", "line 2"),
        (b"n_step = 1\nn-step = 2", "twice"),
        (b'env = "caf\xe9"', "UTF-8"),
        (b"#" * 2**21, "1 MiB"),
    ],
    ids=range(4),
)
def test_a_bad_file(data, message):
    Path("c.toml").write_bytes(data)
    with pytest.raises(PlayoutError, match=message):
        read_config("c.toml")


@given(st.integers(0, len(CLEAN)), st.binary(max_size=3), st.sampled_from(["utf-8", "utf-16"]))
def test_a_damaged_file_reads_or_is_refused_by_name(at, added, encoding):
    data = CLEAN.encode(encoding)
    Path("c.toml").write_bytes(data[:at] + added + data[at:])
    try:
        values = read_config("c.toml")
    except PlayoutError as error:
        assert added and "c.toml" in str(error)
    else:
        assert added or values == VALUES
        assert "\N{REPLACEMENT CHARACTER}" not in str(values)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@given(
    env=st.text(),
    env_kwargs=st.dictionaries(st.text(), json_values, max_size=2),
    gamma=st.floats(0, 1),
    hidden=st.lists(st.integers(1, 99), max_size=3),
    steps=st.none() | st.integers(1, 10**12),
)
def test_any_config_survives_the_round_trip(**values):
    config = DQNTrainConfig(**values)
    Path("c.toml").write_bytes(format_config(config).encode())
    assert DQNTrainConfig.build(read_config("c.toml")) == config


def test_numbers_may_come_in_any_type():
    config = DQNTrainConfig(
        steps=1e5, seed=np.int64(3), gamma=np.array([1]), hidden=np.array([4, 2])
    )
    assert (config.steps, config.seed, config.gamma, config.hidden) == (100_000, 3, 1.0, (4, 2))
    assert DQNTrainConfig(loss="Huber").loss == "huber"
    assert type(config.steps) is type(config.seed) is int


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"gama": 0.9}, "Did you mean gamma"),
        ({"gamma": 1.5}, r"gamma must be a finite number \(at least 0 and at most 1\), not 1.5"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"stop_at": float("inf")}, "stop_at must be a finite number"),
        ({"learning_rate": 0}, "above 0"),
        ({"steps": 10.5}, "steps must be a whole number"),
        ({"steps": "5000"}, "Leave out the quotes"),
        ({"steps": True}, "steps must be a whole number"),
        ({"steps": 10**400}, "at most"),
        ({"hidden": [64, 0]}, "hidden must be"),
        ({"double": "no"}, "true or false"),
        ({"optimizer": "adamm"}, "Did you mean adam"),
        ({"env_kwargs": "[1]"}, "JSON object"),
        ({"env_kwargs": {"f": print}}, "JSON object"),
        ({"env_kwargs": {"goal": (3, 3)}}, "For tuples"),
        ({"env_kwargs": {"pay": {0: 1}}}, "JSON object"),
        ({"buffer": 10}, "buffer must be at least"),
        ({"epsilon_start": 0.1, "epsilon_end": 0.5}, "must not be above"),
        ({"epsilon_decay": 0.9}, "multiplicative"),
    ],
)
def test_a_bad_setting(values, message):
    with pytest.raises(PlayoutError, match=message):
        DQNTrainConfig.build(values)


@pytest.mark.parametrize(
    "data",
    [
        b"a." * 200_000 + b"a = 1",
        b"[" + b"'#' . \"=\"." * 50_000 + b"a]",
        b'x = """\n"\'"""\n' + b"a." * 200_000 + b"a = 1 # caf\xe9",
        b"x = " + (b"{" + b"a." * 20 + b"a = ") * 100 + b"1" + b"}" * 100,
        b"x = " + b"[" * 100_000,
    ],
    ids=["a key", "a table", "after a string", "inline tables", "lists"],
)
def test_deep_nesting_is_refused(data):
    Path("deep.toml").write_bytes(data)
    with pytest.raises(PlayoutError, match="more than 32 deep"):
        read_config("deep.toml")


def test_dots_in_values_and_comments_are_no_nesting():
    dots = "a." * 50
    text = f'a = \'{dots}\' # {dots}\nb = """\n\\"""{dots}"""\nc = {[0.5] * 50}\nd.e = 1'
    Path("dots.toml").write_text(text)
    expected = {"a": dots, "b": f'"""{dots}', "c": [0.5] * 50, "d": {"e": 1}}
    assert read_config("dots.toml") == expected
