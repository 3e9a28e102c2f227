// Draws the spot in the data element just before this script. report.py describes the data.
(() => {
  "use strict";
  const script = document.currentScript;
  const spot = JSON.parse(script.previousElementSibling.textContent);
  const root = script.parentElement.querySelector(".explorer");
  const RANKS = "23456789TJQKA", SUITS = "cdhs", SYMBOLS = "♣♦♥♠", PLAYERS = ["OOP", "IP"];
  const FOLD = 2, SHOWDOWN = 3, DEAL = 4, LEVELS = 250, MISSING = 255, RARE = 0.001;

  // `board` and `cards` are the solver's, which solves runouts that differ by suits only once.
  // `suits` gives the real suit for each of the solver's.
  const path = [
    { label: spot.board, street: 0, node: 0, board: 0, cards: spot.board, suits: [0, 1, 2, 3] },
  ];
  let chosen = null;

  function make(name, attributes, ...children) {
    const element = document.createElement(name);
    for (const [key, value] of Object.entries(attributes)) {
      if (key === "click") element.addEventListener(key, value);
      else element.setAttribute(key, value);
    }
    element.append(...children);
    return element;
  }

  const spell = (card) => RANKS[card >> 2] + SUITS[card & 3];
  const swapped = (card, suits) => (card & ~3) + suits[card & 3];
  const percent = (share, digits) => (isNaN(share) ? "–" : `${(100 * share).toFixed(digits)}%`);
  const drawCard = (card) =>
    make("span", { class: `card suit-${card & 3}` }, RANKS[card >> 2] + SYMBOLS[card & 3]);

  function className(row, column) {
    const high = RANKS[Math.max(row, column)], low = RANKS[Math.min(row, column)];
    return high + low + (row === column ? "" : row > column ? "s" : "o");
  }

  function colours(actions) {
    const bets = actions.filter((action) => action.includes(" "));
    return actions.map((action) => {
      if (!bets.includes(action)) return action === "fold" ? "#6fa8dc" : "#6cc08b";
      const size = bets.length > 1 ? bets.indexOf(action) / (bets.length - 1) : 0.5;
      return `hsl(${24 - 32 * size} 85% ${72 - 16 * size}%)`;
    });
  }

  function drawMix(shares, palette, style = "") {
    const bars = shares.map((share, action) =>
      make("i", { style: `flex:${100 * share};background:${palette[action]}` }));
    return make("div", { class: "mix", style }, ...bars.reverse());
  }

  // The combinations of the player to act, by the name of their class.
  function combinations(here, node, decision) {
    const hands = spot.hands[node.kind].filter((hand) => !hand.some((c) => here.cards.includes(c)));
    const bytes = atob(decision.rows), [low, high] = decision.values, classes = {};
    hands.forEach((hand, index) => {
      const share = (row) => {
        const byte = bytes.charCodeAt(row * hands.length + index);
        return byte === MISSING ? NaN : byte / LEVELS;
      };
      const [a, b] = hand.map((card) => swapped(card, here.suits)).sort((x, y) => y - x);
      const name = (a & 3) === (b & 3) ? className(a >> 2, b >> 2) : className(b >> 2, a >> 2);
      (classes[name] ??= []).push({
        cards: [a, b],
        relative: share(0),
        equity: share(1),
        value: low + ((high - low) * (share(2) * LEVELS + share(3)) * LEVELS) / (LEVELS ** 2 - 1),
        strategy: node.actions.map((_, action) => share(4 + action)),
      });
    });
    return classes;
  }

  function drawGrid(classes, here, node, palette) {
    const board = here.cards.map((card) => swapped(card, here.suits)), cells = [];
    for (let row = 12; row >= 0; row--) {
      for (let column = 12; column >= 0; column--) {
        const name = className(row, column), held = classes[name] ?? [];
        const weight = held.reduce((sum, hand) => sum + hand.relative, 0);
        const cell = make("button", {
          "data-hand": name,
          "aria-pressed": name === chosen,
          click: () => { chosen = name; draw(`[data-hand="${name}"]`); },
        });
        if (weight > 0) {
          const shares = node.actions.map((_, action) =>
            held.reduce((sum, hand) => sum + hand.relative * hand.strategy[action], 0) / weight);
          cell.className = "held";
          cell.title = node.actions.map((a, n) => `${a} ${percent(shares[n], 0)}`).join(", ");
          const height = (100 * weight) / possible(row, column, board);
          cell.append(drawMix(shares, palette, `height:${height}%`));
        }
        cell.append(make("span", {}, name));
        cells.push(cell);
      }
    }
    return make("div", { class: "hands" }, ...cells);
  }

  // How many combinations of a cell the board leaves.
  function possible(row, column, board) {
    let count = 0;
    for (let a = 4 * row; a < 4 * row + 4; a++) {
      for (let b = 4 * column; b < 4 * column + 4; b++) {
        const fits = row === column ? a > b : ((a & 3) === (b & 3)) === row > column;
        count += fits && !board.includes(a) && !board.includes(b);
      }
    }
    return count;
  }

  function drawCombinations(held, node, decision, palette) {
    const number = (name, text) => make(name, { class: "number" }, text);
    const heads = ["Weight", "Equity", "Value", ...node.actions].map((text) => number("th", text));
    held.sort((x, y) => y.cards[0] - x.cards[0] || y.cards[1] - x.cards[1]);
    const rows = held.map((hand) => make(
      "tr",
      { "data-combination": hand.cards.map(spell).join(""), class: hand.relative ? "" : "absent" },
      make("th", { scope: "row" }, ...hand.cards.map(drawCard)),
      make("td", {}, drawMix(hand.strategy, palette)),
      number("td", (hand.relative * decision.scale).toFixed(2)),
      number("td", percent(hand.equity, 0)),
      number("td", isNaN(hand.value) ? "–" : hand.value.toFixed(1).replace(/^-(0\.0)$/, "$1")),
      ...hand.strategy.map((share) => number("td", percent(share, 0))),
    ));
    const head = make("thead", {}, make("tr", {}, make("th", {}, "Hand"), make("th", {}), ...heads));
    const table = make("table", {}, head, make("tbody", {}, ...rows));
    const none = make("p", { class: "aside" }, "The range has none of these.");
    return make("div", { class: "combinations" }, make("h3", {}, chosen ?? ""), rows.length ? table : none);
  }

  function drawDecision(here, node, decision) {
    const palette = colours(node.actions), classes = combinations(here, node, decision);
    const held = Object.keys(classes);
    chosen ??= held.find((name) => classes[name].some((hand) => hand.relative)) ?? held[0];
    const occurs = decision.frequencies.some(Boolean);
    const buttons = node.actions.map((action, index) => {
      const allIn = action.includes(" ") &&
        spot.nodes[here.street][node.first + index].chips[node.kind] === spot.stack;
      const label = `${PLAYERS[node.kind]} ${action}`;
      return make("button", {
        "data-action": action,
        style: `background:${palette[index]}`,
        click: () => go({ ...here, label, node: node.first + index }),
      }, action + (allIn ? ", all-in" : ""), make("b", {}, percent(occurs ? decision.frequencies[index] : NaN, 1)));
    });
    const rarity = decision.chance
      ? `Under ${percent(RARE, 1)} of deals take this line, so its strategies can be far from the best.`
      : "No deal takes this line, so its strategies are arbitrary.";
    return [
      ...(decision.chance < RARE ? [make("p", { class: "rare" }, rarity)] : []),
      make("div", { class: "actions" }, ...buttons),
      make("div", { class: "study" },
        drawGrid(classes, here, node, palette),
        drawCombinations(classes[chosen] ?? [], node, decision, palette)),
    ];
  }

  function drawDeck(here, node) {
    const inverse = [0, 1, 2, 3].map((suit) => here.suits.indexOf(suit)), buttons = [];
    for (let suit = 3; suit >= 0; suit--) {
      for (let card = 48 + suit; card >= 0; card -= 4) {
        const own = swapped(card, inverse), deal = spot.deals[`${here.board}:${own}`];
        const click = () => {
          const [board, swap] = deal;
          const cards = [...here.cards, (own & ~3) + swap.indexOf(own & 3)];
          const suits = swap.map((each) => here.suits[each]);
          go({ label: [card], street: here.street + 1, node: node.first, board, cards, suits });
        };
        const disabled = deal ? {} : { disabled: "" };
        buttons.push(make("button", { "data-card": spell(card), click, ...disabled }, drawCard(card)));
      }
    }
    return make("div", { class: "deck" }, ...buttons);
  }

  function go(step) {
    path.push(step);
    draw(".steps button:last-child");
  }

  function draw(focus) {
    const here = path.at(-1), node = spot.nodes[here.street][here.node];
    const decision = spot.decisions[`${here.board}:${here.node}`];
    const steps = path.map((step, index) => make(
      "button",
      { "data-step": index, click: () => { path.length = index + 1; draw(".steps button:last-child"); } },
      ...(Array.isArray(step.label) ? step.label.map(drawCard) : [step.label]),
    ));
    let headline = `The page ends here, at its depth of ${spot.depth}.`, body = [];
    if (decision) {
      headline = `${PLAYERS[node.kind]} to act${decision.locked ? ", with a lock" : ""}.`;
      body = drawDecision(here, node, decision);
    } else if (node.kind === FOLD) {
      headline = `${PLAYERS[+(node.chips[1] > node.chips[0])]} wins the pot.`;
    } else if (node.kind === SHOWDOWN || (node.kind === DEAL && node.chips[0] === spot.stack)) {
      headline = node.kind === DEAL ? "All-in, and a showdown." : "Showdown.";
    } else if (node.kind === DEAL && path.length <= spot.depth) {
      headline = `Choose the ${here.cards.length === 3 ? "turn" : "river"}.`;
      body = [drawDeck(here, node)];
    }
    const stacks = PLAYERS.map((name, player) => `${name} has ${spot.stack - node.chips[player]}`);
    const pot = spot.pot + node.chips[0] + node.chips[1];
    const often = decision?.chance >= RARE && path.length > 1
      ? ` ${+(100 * decision.chance).toFixed(2)}% of deals take this line.` : "";
    root.replaceChildren(
      make("div", { class: "steps" }, ...steps),
      make("p", { class: "state" }, make("b", {}, headline), ` Pot ${pot}. ${stacks.join(" and ")}.${often}`),
      ...body,
    );
    if (focus) root.querySelector(focus).focus({ preventScroll: true });
  }

  draw();
})();
