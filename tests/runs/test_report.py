"""The report, read back from its HTML: as a parser sees it, and as Chromium does."""

import base64
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from helpers import ROOT, command
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import trim_mean

from playout import PlayoutError
from playout.api.reporting import report
from playout.cli.main import main
from playout.learning.algorithms.dqn import DQNTrainConfig
from playout.runs.config import RunConfig
from playout.runs.folder import RunFolder
from playout.runs.report import gallery, records, scales

STORED = ROOT / "tests/data"
HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;<script>é"


class Tree(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.builder = TreeBuilder()
        self.feed(text.strip())

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("meta", "link", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def page_of(*runs):
    return Tree(Path(report(runs, "page.html", quiet=True)).read_text("utf-8")).builder.close()


def text(element):
    return "".join(element.itertext())


def table(page, kind):
    return [list(map(text, row)) for row in page.find(f".//table[@class='{kind}']").iter("tr")]


def drawn(page, description, shape="polyline[@class='mean']"):
    """Each line's points as values, worked out from the chart's own tick labels."""
    chart = next(svg for svg in page.iter("svg") if svg.findtext("desc") == description)
    fits = []
    for axis in "xy":
        ticks = chart.findall(f"text[@class='{axis}']")
        values = [float(tick.text.replace("k", "e3").replace("M", "e6")) for tick in ticks]
        fits.append(np.polynomial.Polynomial.fit([float(t.get(axis)) for t in ticks], values, 1))
    lines = [re.split("[ ,]", line.get("points")) for line in chart.findall(f"g/{shape}")]
    return [[fit(np.array(line[i::2], float)) for i, fit in enumerate(fits)] for line in lines]


def make(out, returns=(), *, finished=True, kind="train", rows=(), **values):
    """A run that was evaluated every 1,000 steps, and every 2 seconds."""
    with RunFolder.create(out, "x", kind, DQNTrainConfig(**{"env": "A-v0"} | values), {}) as run:
        for n, value in enumerate(returns, 1):
            place = {"steps": 1000 * n, "seconds": 2.0 * n}
            run.log({"event": "evaluation", **place, "eval_return": value})
        for row in rows:
            run.log(row)
        if finished:
            run.save_checkpoint({"stop_reason": "steps"})
    return out


def test_seeds_are_grouped_and_drawn_at_their_interquartile_mean():
    returns = np.random.default_rng(0).normal(0, 20, (11, 6)) + 30 * np.arange(6)
    for seed, row in enumerate(returns):
        make(f"runs/a/seed-{seed}", row, seed=seed)
    make("runs/b", [5, 80, 70], gamma=0.5, env_kwargs={"size": 4})
    page = page_of("runs", "runs/a/seed-3")

    for axis, gap in (("steps", 1000), ("seconds", 2)):
        (x, y), (_, alone) = drawn(page, f"eval_return against {axis}")
        np.testing.assert_allclose(x / gap, np.arange(1, 7), atol=0.01)
        np.testing.assert_allclose(y, trim_mean(returns, 0.25), atol=0.2)
        np.testing.assert_allclose(alone, [5, 80, 70], atol=0.2)
    ((_, band),) = drawn(page, "eval_return against steps", "polygon")
    low, high = band[:6], band[:5:-1]
    assert (returns.min(0) < low).all() and (low < y).all()
    assert (y < high).all() and (high < returns.max(0)).all()

    _, group, single = table(page, "summary")
    assert group[:2] == ["a", "11"]
    assert float(group[2].split()[0]) == pytest.approx(trim_mean(returns[:, -1], 0.25), abs=0.06)
    assert single == ["b", "1", "70", "80", "3,000", "6.0 s", "steps"]
    assert table(page, "settings") == [
        ["Setting", "a", "b"], ["env_kwargs", "{}", '{"size": 4}'], ["gamma", "0.99", "0.5"],
    ]  # fmt: skip
    assert [row[1] for row in table(page, "runs")[1:12]] == [str(seed) for seed in range(11)]


@pytest.mark.parametrize(("finished", "expected"), [(True, [5, 60, 70]), (False, [5, 60])])
def test_a_finished_seed_keeps_its_value_and_an_unfinished_one_ends_the_line(finished, expected):
    page = page_of(make("s1", [10, 100], finished=finished), make("s2", [0, 20, 40], seed=1))
    ((_, y),) = drawn(page, "eval_return against steps")
    np.testing.assert_allclose(y, expected, atol=0.1)
    row = table(page, "summary")[1]
    assert row[:3] == ["s*", "2", "70 40 to 100"]
    assert row[-1] == ("steps" if finished else "unfinished (1), steps (1)")


def test_a_setting_that_only_some_runs_have_is_a_difference_within_one_command():
    make("new")
    for out, kind in (("old", "train"), ("coached", "coach")):
        with RunFolder.create(out, "x", kind, RunConfig(), {}):
            pass
    for run in ("old", "coached"):
        with Path(run, "config.toml").open("a") as file:
            file.write('env = "A-v0"\n')
    assert ["gamma", "0.99", "–"] in table(page_of("new", "old"), "settings")
    assert table(page_of("new", "coached"), "settings")[1:] == [["command", "train", "coach"]]


def test_stored_runs_of_each_kind_through_the_command():
    done = command("report", *sorted(STORED.glob("format-*/")), "--out", "all.html", "--json")
    assert json.loads(done.stdout) == {"out": "all.html"} and done.stderr == "Wrote all.html.\n"
    page = Tree(Path("all.html").read_text("utf-8")).builder.close()
    sections = {section.findtext("h2"): section for section in page.iter("section")}
    assert table(sections["Solving kuhn"], "summary")[1][2:5] == ["0.2639", "0.2639", "2"]
    assert table(sections["Planning CartPole-v1"], "summary")[1][2:4] == ["39", "198"]
    assert table(sections["Learning probes:Match"], "summary")[1][-1] == "steps"
    assert str(ROOT) not in text(page)


def test_a_report_imports_nothing_heavy():
    code = (
        "import sys; from playout.api.reporting import report; report(sys.argv[1], 'a.html');"
        "print({'jax', 'numba', 'matplotlib', 'scipy', 'gymnasium'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, STORED], text=True) == "set()\n"


def test_records_have_their_own_lines_and_unknown_kinds_are_drawn_too():
    rows = [("best", 0, 1, -2), ("fold", 0, 20, -5), ("best", 1, 1, -1), ("progress", 1, 10, -3)]
    spec = {"records": [{"name": name, "sequence": "HPPH"} for name in ("one", HOSTILE)]}
    with RunFolder.create("fold", "x", "fold", RunConfig(), spec) as run:
        for row in rows:
            run.log(dict(zip(("event", "record", "steps", "energy"), row, strict=True)))
    make("new", kind="novel", rows=[{"seconds": 1, "heat": 3}, {"seconds": 2, "heat": 7, "a": []}])
    page = page_of("fold", "new")
    summary = table(page, "summary")
    assert [row[:3] for row in summary[1:]] == [
        ["fold, 1: one", "1", "-5"], [f"fold, 2: {HOSTILE}", "1", "-3"],
    ]  # fmt: skip
    steps = drawn(page, "energy against steps")[0]
    np.testing.assert_allclose(steps, [[1, 20, 20], [-2, -2, -5]], atol=0.02)
    np.testing.assert_allclose(drawn(page, "heat against seconds"), [[[1, 2], [3, 7]]], atol=0.02)


def test_empty_killed_and_damaged_runs(capsys):
    make("runs/empty", finished=False, env="B-v0")
    Path("runs/empty/config.toml").unlink()
    make("runs/killed", [1, 2], finished=False)
    with Path("runs/killed/metrics.jsonl").open("ab") as file:
        file.write(b'\0\xff\n[1]\n{"event": "evaluation", "steps": 3000, "eval_return": 9')
    Path("runs/killed/config.toml").write_text("steps = ")
    Path(make("runs/broken"), "run.json").write_text("{")
    page = page_of("runs")
    empty, killed = page.iter("section")
    assert "no curves yet" in text(empty) and table(empty, "summary")[1][-1] == "unfinished"
    assert table(killed, "summary")[1] == ["killed", "1", "2", "2", "2,000", "4.0 s", "unfinished"]
    report("runs", "page.html")
    for notes in (text(page.find(".//ul")), capsys.readouterr().err):
        assert all(words in notes for words in ("broken is left", "2 damaged", "first settings"))


@pytest.mark.parametrize(
    ("file", "cut", "note", "seeds"),
    [
        ("seed-1", False, "seeds/seed-1 is left out", "1"),
        ("seed-1/run.json", False, "seeds/seed-1 is left out", "1"),
        ("seed-1/run.json", True, "seeds/seed-1 is left out", "1"),
        ("seed-1/metrics.jsonl", False, "seeds/seed-1: metrics.jsonl is cut off", "2"),
        ("seed-1/metrics.jsonl", True, "seeds/seed-1: metrics.jsonl is cut off", "2"),
        ("seed-1/policy.safetensors", True, "seeds/seed-1: policy.safetensors is cut off", "2"),
        ("seed-1/checkpoints/latest.safetensors", True, "seeds/seed-1: checkpoints/latest", "2"),
        ("run.json", True, "seeds/run.json is missing, damaged", "2"),
    ],
)
def test_a_damaged_seed_is_named(capsys, file, cut, note, seeds):
    shutil.copytree(STORED / "interrupted/seeds-extended", "seeds")
    assert page_of("seeds").find(".//ul") is None
    path = Path("seeds", file)
    if cut:
        os.truncate(path, path.stat().st_size // 2)
    else:
        path.rename("elsewhere")
    page = page_of("seeds")
    report("seeds", "page.html")
    assert note in capsys.readouterr().err and [note in text(n) for n in page.iter("li")] == [True]
    assert sum(int(row[1]) for row in table(page, "summary")[1:]) == int(seeds)


def test_control_characters_in_a_name_are_printed_escaped(capsys):
    name, shown = "é\x1b[2J\r\x9b", r"é\x1b[2J\r\x9b"
    make(f"runs/{name}", [1])
    Path("runs", name, "config.toml").write_text("steps = ")
    assert shown in text(page_of("runs").find(".//table"))
    for words in (
        ["report", "runs", "--out", "page.html"],
        ["report", "runs", "--out", f"{name}.html", "--quiet"],
        ["report", name, "--out", "page.html"],
        ["solve", "kuhn", "--iterations", "1", "--out", name, "--json"],
    ):
        main(words)
        printed = "".join(capsys.readouterr())
        assert shown in printed and printed.replace("\n", "").isprintable()


def test_a_run_is_reported_while_it_is_written_and_is_left_as_it_was():
    with RunFolder(make("run", [1, 2], finished=False)).writing():
        before = {path: path.read_bytes() for path in Path("run").iterdir()}
        assert table(page_of("run"), "summary")[1][2] == "2"
        assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_a_long_run_makes_a_small_page_and_keeps_its_extremes():
    values = np.sin(np.arange(40_000) / 4000).round(4)
    values[777] = 50
    lines = (f'{{"steps": {n}, "return": {value}}}\n' for n, value in enumerate(values))
    Path(make("run"), "metrics.jsonl").write_text("".join(lines))
    page = page_of("run")
    ((x, y),) = drawn(page, "return against steps")
    np.testing.assert_allclose(y[x > 1000], np.sin(x[x > 1000] / 4000), atol=0.01)
    assert table(page, "summary")[1][2:5] == [str(values[-1]), "50", "39,999"]
    assert Path("page.html").stat().st_size < 20_000


def test_pictures_go_inside_the_page_within_limits(monkeypatch):
    png = (ROOT / "docs/toric-decoding.png").read_bytes()
    svg = b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>'
    make("run")
    files = {"a.PNG": png, "b.svg": svg, "c.png": b"text", "d.gif": b"GIF89a" + bytes(2**22)}
    for name, data in (files | {"e.png": png, "e.svg": svg, "../private.png": png}).items():
        Path("run", name).write_bytes(data)
    Path("run/link.png").symlink_to("../private.png")
    monkeypatch.setattr(gallery, "MAX_TOTAL_BYTES", len(png) + len(svg))
    page = page_of("run")
    sources = [image.get("src").split(";base64,") for image in page.iter("img")]
    assert [(kind, base64.b64decode(data)) for kind, data in sources] == [
        ("data:image/png", png), ("data:image/svg+xml", svg),
    ]  # fmt: skip
    notes = text(page.find(".//ul"))
    assert re.search("c.png .* not the picture.*d.gif .* limit of 4 MiB.*e.png .* at most", notes)
    assert "link.png" not in text(page) and "e.svg" not in text(page)


def test_bad_input_is_refused_and_nothing_is_lost(monkeypatch):
    make("run", [1])
    Path("empty").mkdir()
    Path(make("broken"), "run.json").write_text("{")
    Path("link.html").symlink_to("run/metrics.jsonl")
    Path("old.html").write_text("kept")
    logged = Path("run/metrics.jsonl").read_bytes()
    monkeypatch.setattr(records, "MAX_METRICS_BYTES", 10)
    for runs, out, message in [
        ([], "old.html", "at least one run"),
        ("nowhere", "old.html", "nowhere does not exist"),
        ("empty", "old.html", "is no run, and holds none"),
        ("run/config.toml", "old.html", "is no run"),
        ("broken", "old.html", "damaged"),
        ("run", "old.html", "larger than a report's limit"),
        ("run", "run/metrics.jsonl", "--out FILE.html"),
        ("run", "link.html", "--out FILE.html"),
        ("run", "no/folder.html", "Cannot write"),
    ]:
        with pytest.raises(PlayoutError, match=message):
            report(runs, out)
    assert Path("old.html").read_text() == "kept"
    assert Path("run/metrics.jsonl").read_bytes() == logged


KEYS = st.sampled_from(["steps", "seconds", "record", "exploitability", "energy", "loss", "<b>"])
VALUES = st.floats() | st.integers(-2, 10**4) | st.sampled_from([None, True, "a", [1], 10**400])


@settings(max_examples=40)
@given(st.lists(st.lists(st.dictionaries(KEYS, VALUES), max_size=5), min_size=2, max_size=2))
@example(  # On a logarithmic axis, nothing is left of the second seed.
    [
        [{"steps": 0.001, "exploitability": 0}, {"steps": 1, "exploitability": 0}],
        [{"steps": 0, "exploitability": 0}],
    ]
)
def test_any_rows_give_a_page_whose_points_lie_inside_their_charts(runs):
    for seed, rows in enumerate(runs):
        if not Path(f"s{seed}").exists():
            make(f"s{seed}", seed=seed, finished=bool(seed))
        Path(f"s{seed}/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    page = page_of("s0", "s1")
    assert table(page, "summary")[1][1] == "2"
    for shape in page.iterfind(".//*[@points]"):
        x, y = np.array(re.split("[ ,]", shape.get("points")), float).reshape(-1, 2).T
        assert ((x > 0) & (x < 520) & (y > 0) & (y < 270)).all()


@given(st.floats(-1e18, 1e18), st.floats(0, 1e18))
def test_tick_labels_say_where_their_ticks_are(low, span):
    scale = scales.linear(low, low + span, 0.05)
    assert 2 <= len(scale.ticks) <= 7
    for tick, label in scale.ticks.items():
        for suffix, power in zip("kMGT", (3, 6, 9, 12), strict=True):
            label = label.replace(suffix, f"e{power}")
        assert abs(float(label) - tick) < 1e-4 * (scale.high - scale.low)


def hostile_runs():
    rows = [{"event": HOSTILE, "steps": 1, HOSTILE: 2}]
    for gamma in (0.5, 0.9):
        run = make(f"runs/{HOSTILE}{gamma}", [1, 9 * gamma, 4], rows=rows, env=HOSTILE, gamma=gamma)
    return run


def test_names_stay_text():
    hostile_runs()
    make(os.fsdecode(b"runs/caf\xe9"), kind=HOSTILE, env_kwargs={HOSTILE: "</style></title>"})
    page = page_of("runs")
    assert not {"img", "script"} & {element.tag for element in page.iter()}
    assert page.findtext(".//h2") == f"Learning {HOSTILE}"
    assert table(page, "summary")[1][0] == f"{HOSTILE}0.5"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("dark", [False, True])
def test_chromium_draws_the_page_and_asks_for_nothing_else(dark, tmp_path):
    image = pytest.importorskip("PIL.Image")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        Path(hostile_runs(), "green.svg").write_text(
            '<svg xmlns="http://www.w3.org/2000/svg" width="60" height="60">'
            f'<image href="{address}/image"/><script>fetch("{address}/script")</script>'
            '<rect width="60" height="60" fill="#00ff00"/></svg>'
        )
        report("runs", "page.html")
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom "
            "--disable-background-networking --disable-component-update --window-size=1100,1000 "
            f"--no-proxy-server --blink-settings=preferredColorScheme={int(not dark)}"
        ).split() + ["--no-sandbox"] * (os.geteuid() == 0)
        places = [f"--user-data-dir={tmp_path}/profile", f"--screenshot={tmp_path}/page.png"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            arguments = ["chromium", *flags, *places, f"{address}/page.html"]
            done = subprocess.run(arguments, capture_output=True, timeout=120, check=True)
        finally:
            server.shutdown()

    assert requests == ["/page.html"]
    page = Tree(done.stdout.decode()).builder.close()
    assert page.findtext(".//h2") == f"Learning {HOSTILE}"
    assert len(page.findall(".//img")) == 1 and page.find(".//script") is None
    pixels = np.asarray(image.open("page.png").convert("RGB"), int)
    assert (pixels.mean() < 60) if dark else (pixels.mean() > 200)
    lines = ("62a8f7", "f7964f") if dark else ("1f6fd0", "d9600f")
    for colour in (*lines, "00ff00"):
        assert (np.abs(pixels - list(bytes.fromhex(colour))).max(axis=2) < 12).sum() > 500


def test_a_run_that_a_callback_stopped_is_not_finished():
    make("s1", [10, 100], finished=False)
    make("s2", [0, 20, 40], seed=1)
    with RunFolder.create("s3", "x", "train", DQNTrainConfig(env="A-v0", seed=2), {}) as run:
        run.log({"event": "evaluation", "steps": 1000, "seconds": 2.0, "eval_return": 5})
        run.save_checkpoint({"stop_reason": "callback"})
    page = page_of("s1", "s2", "s3")
    endings = [row[-1] for row in table(page, "runs")[1:]]
    assert endings == ["unfinished", "steps", "Stopped by a callback"]
    ((_, y),) = drawn(page, "eval_return against steps")
    assert len(y) == 1
