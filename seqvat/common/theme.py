"""What every page shares, the served one included: a light and a dark theme, and how spans and relations look."""

import zlib

THEME = """
:root {
  color-scheme: light dark;
  --paper: #fff; --ink: #1c2430; --muted: #4a5568; --line: #e2e8f0; --edge: #8894a6;
  --link: #1d4ed8; --good: #15803d; --bad: #b42318;
}
@media (prefers-color-scheme: dark) {
  :root {
    --paper: #14181f; --ink: #e6e9ef; --muted: #a6b0bf; --line: #2c3440; --edge: #6b7686;
    --link: #8ab4ff; --good: #6ddf94; --bad: #ff9b8f;
  }
  figure img { filter: invert(.92) hue-rotate(180deg); }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); }
a { color: var(--link); }
input, select, button, textarea { font: inherit; color: inherit; background: var(--paper); }
[hidden] { display: none !important; }
"""

MARKS = """
.seqvat-text { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.9; unicode-bidi: plaintext; }
.seqvat-text mark {
  color: inherit; background: oklch(70% .17 var(--hue) / .38); padding: .1em .25em; border-radius: .25em;
}
.seqvat-text mark mark { padding-block: 0; outline: 1px solid oklch(60% .12 var(--hue, 0)); outline-offset: -1px; }
.seqvat-text mark.faint { background: #8882; outline-color: #8886; }
.seqvat-text mark::after { content: attr(data-label); margin-inline-start: .4em; font-size: .7em; font-weight: 700; }
.seqvat-text mark[data-id]::after { content: attr(data-label) " " attr(data-id); }
.seqvat-text .badge { margin-inline-end: .8em; padding: .1em .6em; border: 1px solid; border-radius: 1em; }
.seqvat-text .badge::after { content: attr(data-label); font-size: .8em; font-weight: 700; }
.seqvat-text .relation { margin-inline: .2em; padding: 0 .3em; border-bottom: 2px solid oklch(65% .17 var(--hue)); }
.seqvat-text .relation::before { content: attr(data-label) " \\2192  " attr(data-tail); font-size: .7em; }
.seqvat-text .number::before {
  content: attr(data-number); margin-inline-start: .3em; padding: 0 .45em; border-radius: 1em; white-space: nowrap;
  font-size: .7em; font-weight: 700; color: var(--paper, #fff); background: var(--muted, #475569);
}
.seqvat-text mark.pointed-at, .seqvat-text .relation.pointed-at { outline: 3px solid; outline-offset: 1px; }
@media (hover: none), (max-width: 40rem) {
  .seqvat-text [data-probability]::before { content: attr(data-probability) "\\a0"; font-size: .7em; }
  .seqvat-text .relation[data-probability]::before {
    content: attr(data-probability) " " attr(data-label) " \\2192  " attr(data-tail);
  }
}
"""
"""Labels are drawn by the style, so that copying or searching a page meets only the original text. The tints let the
page show through, and so suit a notebook of either theme.

A relation stands after its head. It and its tail carry the same number, which needs no script."""

RELATION_SCRIPT = """
// Hovering over a relation outlines its two spans. A click or Enter also brings its tail into view.
let outlined = [];

function pointAt(event) {
  const relation = event.target.closest?.(".relation");
  for (const element of outlined) element.classList.remove("pointed-at");
  outlined = [];
  if (!relation) return null;
  const text = relation.closest(".seqvat-text");
  const heads = text.querySelectorAll(`mark[data-span="${relation.dataset.headSpan}"]`);
  const tails = text.querySelectorAll(`mark[data-span="${relation.dataset.tailSpan}"]`);
  outlined = [relation, ...heads, ...tails];
  for (const element of outlined) element.classList.add("pointed-at");
  return tails[0];
}

function goToTail(event) {
  const tail = pointAt(event);
  if (!tail) return;
  const { left, top, height } = tail.getClientRects()[0];
  const isInSight = tail.contains(document.elementFromPoint(left + 2, top + height / 2));
  if (!isInSight) tail.scrollIntoView({ block: "center" });
}

// Scrolling fires `mouseover` too, and would take the outline from a tail that has just come into view.
document.addEventListener("mousemove", pointAt);
document.addEventListener("focusin", pointAt);
document.addEventListener("click", goToTail);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter") goToTail(event);
});
"""

_SEED = 264  # with which the usual types of entity lie far apart


def hue_of(label: str) -> int:
    """Return a label's hue in degrees. It depends on the name alone, so that every page agrees."""
    return zlib.crc32(label.encode(errors="replace"), _SEED) % 360
