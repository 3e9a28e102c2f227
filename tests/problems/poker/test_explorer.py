"""The report of a spot, clicked through in Chromium and compared with the Python queries."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import playout

SPOT = {"oop": "AA,KQs,76s,AQo:0.5", "ip": "AK,88,QJs", "pot": 10, "stack": 20}
SPOT |= {"workers": 1, "quiet": True}

# The page is framed, so that its own policy on scripts is in force.
DRIVER = """<iframe src="spot.html" width="1100" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  document.querySelector("pre").textContent = JSON.stringify(CLICKS.map((query) => {
    page.querySelector(query).click();
    return {
      state: page.querySelector(".state").textContent,
      rare: page.querySelector(".rare")?.textContent,
      cells: all("[data-hand]").map((cell) => [cell.dataset.hand, cell.title]),
      actions: all("[data-action] b").map((share) => share.textContent),
      rows: all("[data-combination]").map((row) =>
        [row.dataset.combination, ...[...row.cells].slice(2).map((cell) => cell.textContent)]),
    };
  }));
};
</script>"""


def click(*queries):
    Path("driver.html").write_text(DRIVER.replace("CLICKS", json.dumps(queries)))
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--dump-dom",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--allow-file-access-from-files",
        "--user-data-dir=profile",
    ] + ["--no-sandbox"] * (os.geteuid() == 0)
    arguments = ["chromium", *flags, Path("driver.html").resolve().as_uri()]
    done = subprocess.run(arguments, capture_output=True, timeout=180, check=True, text=True)
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", done.stdout)[1]))


def numbers(texts):
    return [float(text.rstrip("%")) for text in texts]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_clicks_show_what_python_gives():
    sizes = {"bets": "50%", "turn_bets": "none", "raises": "none"}
    run = playout.postflop("Ks8s5s", **SPOT, **sizes, locks={"check": {"check": 1}}, iterations=5)
    playout.report(run, "spot.html", depth=6)
    steps = ["bet 5", "call", "Qh", "check", "check", "Ad", "check"]  # Both cards are swapped.
    queries = [f'[data-{"card" if len(step) == 2 else "action"}="{step}"]' for step in steps]
    queries += ['[data-step="1"]', '[data-action="fold"]', '[data-step="0"]']
    seen = click('[data-hand="AQo"]', *queries, '[data-action="check"]', '[data-action="bet 5"]')
    spot = playout.load(run)
    for count in (0, 3, 6):
        node, page = spot.node(steps[:count]), seen[count]
        assert page["state"].startswith(f"OOP to act. Pot {node.pot}.")
        assert len(page["cells"]) == 169 and page["cells"][1][0] == "AKs"
        assert {name for name, mix in page["cells"] if mix} == {"AA", "KQs", "76s", "AQo"}
        shares = [100 * share for share in node.frequencies.values()]
        assert numbers(page["actions"]) == pytest.approx(shares, abs=0.06)
        held = {hand for hand in node.strategy if hand[::2] == "AQ"}
        assert {row[0] for row in page["rows"]} == held != set()
        for hand, *texts in page["rows"]:
            weight, equity, value, *chances = numbers(texts)
            assert weight == pytest.approx(node.ranges["oop"][hand], abs=0.01)
            assert equity == pytest.approx(100 * node.equities["oop"][hand], abs=0.8)
            assert value == pytest.approx(node.values["oop"][hand], abs=0.06)
            assert chances == pytest.approx(
                [100 * p for p in node.strategy[hand].values()], abs=0.8
            )
    assert seen[2]["state"].startswith("Choose the turn.")
    assert seen[7]["state"].startswith("The page ends here, at its depth of 6.")
    assert seen[9]["state"].startswith("OOP wins the pot.")
    assert seen[-2]["state"].startswith("IP to act, with a lock.") and "rare" not in seen[-2]
    often = re.search(r"([\d.]+)% of deals", seen[-2]["state"])[1]
    assert float(often) == pytest.approx(100 * spot.node("check").chance, abs=0.5)
    assert seen[-1]["rare"].startswith("No deal takes this line")


def test_a_page_states_its_depth_and_survives_a_lost_policy():
    run = playout.postflop("Ks8h5d2c", **SPOT, iterations=1, out="run")
    assert "holds the whole tree" in Path(playout.report(run, "a.html")).read_text("utf-8")
    short = Path(playout.report(run, "b.html", depth=2)).read_text("utf-8")
    assert "goes 2 actions and cards deep" in short and len(short) < 60_000
    Path("run/policy.safetensors").unlink()
    page = Path(playout.report(run, "c.html", quiet=True)).read_text("utf-8")
    assert "strategies are left out" in page and "<script" not in page
