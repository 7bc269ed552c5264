// The page holds every error. This keeps them out of the document, and puts back those that the filters pass.
const FIRST_SHOWN = 100;
const list = document.getElementById("cases");
const form = document.getElementById("filters");
const more = document.getElementById("more");
const count = document.getElementById("count");
const heading = document.getElementById("errors");
const menus = Array.from(form.querySelectorAll("select:not([name=order])"));

const cases = Array.from(list.children, (element) => ({
  element,
  text: new Searchable(element, ".where, dd"),
  probability: Number(element.dataset.probability),
  values: Object.fromEntries(menus.map(({ name }) => [name, new Set(element.dataset[name].split("\t"))])),
}));
const surestFirst = cases.slice().sort((a, b) => b.probability - a.probability);
let limit = FIRST_SHOWN;

function passing(candidates, filters) {
  const chosen = filters.filter((menu) => menu.value).map((menu) => [menu.name, menu.value]);
  return candidates.filter((each) => chosen.every(([name, value]) => each.values[name].has(value)));
}

// Each choice says how many errors it would leave, with the other filters as they are.
function drawCounts(menu, found) {
  const counts = new Map();
  const otherMenus = menus.filter((other) => other !== menu);
  for (const each of passing(found, otherMenus)) {
    for (const value of each.values[menu.name]) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  for (const option of menu.options) {
    if (option.value) option.text = `${option.value} (${withCommas(counts.get(option.value) ?? 0)})`;
  }
}

function draw() {
  const query = fold(form.search.value).trim();
  const ordered = form.order.value ? surestFirst : cases;
  const found = ordered.filter((each) => each.text.includes(query));
  for (const menu of menus) drawCounts(menu, found);
  const passed = passing(found, menus);
  const shown = document.createDocumentFragment();
  for (const each of passed.slice(0, limit)) {
    each.text.showMatches(query);
    shown.append(each.element);
  }
  list.replaceChildren(shown);
  count.textContent = `${withCommas(passed.length)} of ${withCommas(cases.length)} ${count.dataset.noun}`;
  more.hidden = passed.length <= limit;
}

for (const row of document.querySelectorAll(".confusions tbody tr")) {
  const [gold, predicted, number] = row.cells;
  const link = Object.assign(document.createElement("a"), { href: "#errors", textContent: number.textContent });
  number.replaceChildren(link);
  row.addEventListener("click", () => {
    form.reset();
    form.gold.value = gold.textContent;
    form.predicted.value = predicted.textContent;
    limit = FIRST_SHOWN;
    draw();
    location.hash = "errors";
    heading.scrollIntoView();
  });
}
form.addEventListener("submit", (event) => {
  event.preventDefault();
  goToNextMatch();
});
form.addEventListener("input", () => {
  limit = FIRST_SHOWN;
  draw();
  scrollToResults(heading);
});
more.addEventListener("click", () => {
  limit *= 2;
  draw();
});
addEventListener("pageshow", () => setTimeout(draw));  // after Back, the browser fills the form in without an event
draw();
list.classList.remove("loading");
form.hidden = false;
