// The page holds every document and span. This only hides some of them.
const byId = (id) => document.getElementById(id);
const controls = byId("controls");

function make(name, fields, ...children) {
  const node = Object.assign(document.createElement(name), fields);
  node.append(...children);
  return node;
}

// The legend has an entry for each type of span and for each label of relation, even if two share a name.
const spanTypes = new Map(), relationLabels = new Map();

function legendEntry(entries, element) {
  const { label } = element.dataset;
  if (!entries.has(label)) {
    entries.set(label, { label, hue: element.style.getPropertyValue("--hue"), total: 0, isChecked: true });
  }
  const entry = entries.get(label);
  entry.total += 1;
  return entry;
}

// A probability in the page is rounded down to hundredths, so it passes the slider exactly when the JSON's does.
const hundredths = (number) => Math.round(100 * number);

function readDocument(section) {
  const spans = new Map();
  for (const mark of section.querySelectorAll("mark")) {
    const { span: index, probability } = mark.dataset;
    if (!spans.has(index)) {
      spans.set(index, { pieces: [], entry: legendEntry(spanTypes, mark), probability: hundredths(probability) });
    }
    spans.get(index).pieces.push(mark);  // a span that crosses another is drawn in pieces
  }
  const relations = Array.from(section.querySelectorAll(".relation"), (element) => ({
    element,
    entry: legendEntry(relationLabels, element),
    probability: hundredths(element.dataset.probability),
    head: spans.get(element.dataset.headSpan),
    tail: spans.get(element.dataset.tailSpan),
  }));
  const badges = Array.from(section.querySelectorAll(".badge"), (element) => ({
    element,
    label: element.dataset.label,
    probability: hundredths(element.dataset.probability),
  }));
  const text = new Searchable(section, "h2 a, .seqvat-text, .error");
  return { section, text, spans: [...spans.values()], relations, badges };
}

const documents = new Map(Array.from(document.querySelectorAll("section"), (each) => [each, readDocument(each)]));
const legend = [...spanTypes.values(), ...relationLabels.values()];
let query = "";

function addToLegend(entries, suffix) {
  for (const entry of [...entries.values()].sort((a, b) => b.total - a.total)) {
    entry.box = make("input", { type: "checkbox", checked: true });
    entry.counter = make("b");
    const sample = make("mark", {}, `${entry.label}${suffix} `, entry.counter);
    sample.style.setProperty("--hue", entry.hue);
    byId("legend").append(make("label", {}, entry.box, sample));
  }
}

// An entry counts what the other controls leave of it, whether or not its own box is ticked.
function filterDocument({ spans, relations, badges }, least) {
  for (const span of spans) {
    const passes = span.probability >= least;
    if (passes) span.entry.count += 1;
    span.isShown = passes && span.entry.isChecked;
    span.isTail = false;
  }
  for (const relation of relations) {
    const passes = relation.probability >= least && relation.head.isShown && relation.tail.isShown;
    if (passes) relation.entry.count += 1;
    const isShown = passes && relation.entry.isChecked;
    if (isShown) relation.tail.isTail = true;
    relation.element.hidden = !isShown;
  }
  for (const { pieces, isShown, isTail } of spans) {
    for (const mark of pieces) {
      mark.classList.toggle("off", !isShown);
      const number = mark.lastElementChild;
      if (number?.classList.contains("number")) number.hidden = !isTail;
    }
  }
  for (const { element, label, probability } of badges) {
    element.dataset.label = probability >= least ? label : `${element.dataset.name}: (none)`;
  }
}

function drawIndex() {
  const list = document.createDocumentFragment();
  if (byId("index").open) {
    for (const { section, spans } of documents.values()) {
      if (section.hidden) continue;
      const { href, textContent } = section.querySelector("h2 a");
      const shown = spans.filter((span) => span.isShown).length;
      list.append(make("li", {}, make("a", { href, textContent }), ` (${shown})`));
    }
  }
  byId("index").lastChild.replaceChildren(list);
}

// Matches are drawn only in the documents near the window, since the page may hold thousands.
const nearWindow = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) documents.get(target).text.showMatches(query);
  }
}, { rootMargin: "100% 0px" });

function search() {
  query = fold(byId("search").value).trim();
  nearWindow.disconnect();
  for (const { section, text } of documents.values()) {
    text.showMatches("");
    section.hidden = !text.includes(query);
    if (query && !section.hidden) nearWindow.observe(section);
  }
}

function draw() {
  const least = hundredths(byId("slider").valueAsNumber);
  for (const entry of legend) {
    entry.count = 0;
    entry.isChecked = entry.box.checked;
  }
  const found = [...documents.values()].filter(({ section }) => !section.hidden);
  for (const each of found) filterDocument(each, least);
  for (const entry of legend) entry.counter.textContent = withCommas(entry.count);
  byId("count").value = `${withCommas(found.length)} of ${withCommas(documents.size)} documents`;
  byId("least").value = (least / 100).toFixed(2);
  drawIndex();
}

// Where the controls stay in sight, the first match comes into sight too. On a phone that would move the search away.
function showFirstMatch() {
  const first = [...documents.values()].find(({ section }) => !section.hidden);
  if (!first || !query) return;
  first.text.showMatches(query);
  const match = first.section.querySelector(".found");
  const controlsStay = getComputedStyle(controls).position === "sticky";
  if (match && controlsStay && match.getBoundingClientRect().bottom > innerHeight) goToNextMatch();
}

controls.addEventListener("input", (event) => {
  const isSearch = event.target === byId("search");
  if (isSearch) search();
  draw();
  if (isSearch) {  // the other controls leave the same documents, so the reader stays in place
    scrollToResults(document.querySelector("h1"));
    showFirstMatch();
  }
});
controls.addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  const current = document.querySelector(".found.current")?.closest("section");
  const sections = [...documents.keys()].filter((section) => !section.hidden);
  const following = sections[(sections.indexOf(current) + 1) % sections.length];
  documents.get(following)?.text.showMatches(query);  // it may be far from the window
  goToNextMatch();
});
byId("index").addEventListener("toggle", drawIndex);

addToLegend(spanTypes, "");
addToLegend(relationLabels, " →");
draw();
controls.hidden = false;
byId("index").hidden = false;

// A link to a document must not leave it under the controls.
const noteHeight = () => document.body.style.setProperty("--controls-height", `${controls.offsetHeight}px`);
noteHeight();
addEventListener("resize", noteHeight);
