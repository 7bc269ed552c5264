// Searching a page's text whatever its case and accents, and showing the matches.
const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u00ad\u200b]/g;  // and the soft hyphen and zero-width space
const PLAIN_FORMS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "‘": "'", "’": "'", "“": '"', "”": '"' };
const HAS_PLAIN_FORM = new RegExp(`[${Object.keys(PLAIN_FORMS).join("")}]`, "g");
const MAX_SHOWN_MATCHES = 1000;  // in one text, since a letter may match a book in thousands of places

const withCommas = (number) => number.toLocaleString("en");

function fold(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(HAS_PLAIN_FORM, (letter) => PLAIN_FORMS[letter])
    .replace(/\s+/g, " ");
}

// Returns the folded text, and for each of its code units where the character that it came from starts and ends.
function foldWithOffsets(text) {
  const units = [], starts = [], ends = [];
  let end = 0;
  for (const character of text) {
    const start = end;
    end += character.length;
    const folded = fold(character);
    if (!folded && ends.length) ends[ends.length - 1] = end;  // an accent stays with its letter
    for (const unit of folded.split("")) {
      if (unit === " " && units[units.length - 1] === " ") continue;
      units.push(unit);
      starts.push(start);
      ends.push(end);
    }
  }
  return { folded: units.join(""), starts, ends };
}

function matchesIn(text, query) {
  const { folded, starts, ends } = foldWithOffsets(text);
  const matches = [];
  let position = folded.indexOf(query);
  while (position >= 0 && matches.length < MAX_SHOWN_MATCHES) {
    const start = starts[position], end = ends[position + query.length - 1];
    const previous = matches[matches.length - 1];
    if (!previous || previous.end <= start) matches.push({ start, end });  // "s" matches one "ß" twice
    position = folded.indexOf(query, position + query.length);
  }
  return matches;
}

function textNodesOf(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

// A match that crosses the edge of a span is wrapped in several pieces.
function wrapMatches(element, query) {
  const matches = matchesIn(element.textContent, query);
  let next = 0, nodeEnd = 0;
  for (const node of textNodesOf(element)) {
    const nodeStart = nodeEnd;
    nodeEnd += node.length;
    const pieces = document.createDocumentFragment();
    let position = 0;
    while (next < matches.length && matches[next].start < nodeEnd) {
      const match = matches[next];
      const start = Math.max(match.start, nodeStart) - nodeStart, end = Math.min(match.end, nodeEnd) - nodeStart;
      const found = document.createElement("span");
      found.className = match.start < nodeStart ? "found continued" : "found";
      found.textContent = node.data.slice(start, end);
      pieces.append(node.data.slice(position, start), found);
      position = end;
      if (match.end > nodeEnd) break;
      next += 1;
    }
    if (pieces.hasChildNodes()) node.replaceWith(pieces, node.data.slice(position));
  }
}

// One item of a list that can be searched: a document, or an error. `selector` picks the parts that hold its text.
class Searchable {
  constructor(element, selector) {
    this.element = element;
    this.selector = selector;
    this.shownQuery = "";
  }

  get parts() {
    return Array.from(this.element.querySelectorAll(this.selector));
  }

  includes(query) {
    if (!query) return true;
    this.folded ??= this.parts.map((part) => fold(part.textContent)).join("\n");
    return this.folded.includes(query);
  }

  showMatches(query) {
    if (query === this.shownQuery) return;
    this.shownQuery = query;
    for (const part of this.parts) {
      for (const found of part.querySelectorAll(".found")) found.replaceWith(found.textContent);
      part.normalize();
      if (query) wrapMatches(part, query);
    }
  }
}

// The form stays at the top of a wide window. This goes back to where the list starts, if that has scrolled away.
function scrollToResults(anchor) {
  if (anchor.getBoundingClientRect().top < 0) anchor.scrollIntoView();
}

function goToNextMatch() {
  const matches = Array.from(document.querySelectorAll(".found:not(.continued)"));
  const shown = matches.filter((match) => !match.closest("[hidden]"));
  if (!shown.length) return;
  const current = document.querySelector(".found.current");
  const next = shown[(shown.indexOf(current) + 1) % shown.length];
  current?.classList.remove("current");
  next.classList.add("current");
  next.scrollIntoView({ block: "center" });
}
