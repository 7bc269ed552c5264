// The page holds every error. This keeps them out of the document, and puts back those that the filters pass.
const PAGE = 100;
const list = document.getElementById("cases");
const form = document.getElementById("filters");
const more = document.getElementById("more");
const count = document.getElementById("count");
const menus = Array.from(form.querySelectorAll("select:not([name=order])"));

const cases = Array.from(list.children, (element) => ({
  element,
  probability: Number(element.dataset.probability),
  values: Object.fromEntries(menus.map(({ name }) => [name, new Set(element.dataset[name].split("\t"))])),
}));
const surestFirst = cases.slice().sort((a, b) => b.probability - a.probability);
let shown = PAGE;

function fold(text) {
  return text.normalize("NFC").toLowerCase().replace(/\s+/g, " ");
}

function searchable(each) {
  each.text ??= fold(Array.from(each.element.querySelectorAll(".where, dd"), (part) => part.textContent).join(" "));
  return each.text;
}

function passing(candidates, filters) {
  const chosen = filters.filter(({ value }) => value).map(({ name, value }) => [name, value]);
  return candidates.filter((each) => chosen.every(([name, value]) => each.values[name].has(value)));
}

function draw() {
  const query = fold(form.search.value.trim());
  const found = (form.order.value ? surestFirst : cases).filter((each) => !query || searchable(each).includes(query));
  for (const menu of menus) {  // each choice says how many it would leave, with the other filters as they are
    const counts = new Map();
    for (const each of passing(found, menus.filter((other) => other !== menu))) {
      for (const value of each.values[menu.name]) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
    for (const option of menu.options) {
      if (option.value) option.text = `${option.value} (${(counts.get(option.value) ?? 0).toLocaleString("en")})`;
    }
  }
  const passed = passing(found, menus);
  list.replaceChildren(...passed.slice(0, shown).map((each) => each.element));
  count.textContent = `${passed.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} errors`;
  more.hidden = passed.length <= shown;
}

for (const row of document.querySelectorAll(".confusions tbody tr")) {
  const [gold, predicted, number] = row.cells;
  const link = Object.assign(document.createElement("a"), { href: "#errors", textContent: number.textContent });
  number.replaceChildren(link);
  row.addEventListener("click", () => {
    form.reset();
    [form.gold.value, form.predicted.value] = [gold.textContent, predicted.textContent];
    draw();
    location.hash = "errors";
    document.getElementById("errors").scrollIntoView();
  });
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  shown = PAGE;
  draw();
});
more.addEventListener("click", () => {
  shown *= 2;
  draw();
});
addEventListener("pageshow", () => setTimeout(draw));  // after Back, the browser fills the form in without an event
draw();
list.classList.remove("loading");
form.hidden = false;
