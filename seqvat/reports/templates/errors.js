// The page holds every error. This keeps them out of the document, and puts back those that the filters pass.
const PAGE = 100;
const list = document.getElementById("cases");
const form = document.getElementById("filters");
const more = document.getElementById("more");
const count = document.getElementById("count");

const cases = Array.from(list.children, (element) => ({
  element,
  types: element.dataset.types.split("\t"),
  kinds: element.dataset.kinds.split("\t"),
  who: element.dataset.who,
  probability: Number(element.dataset.probability),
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

function draw() {
  const { type, kind, who, order, search } = Object.fromEntries(new FormData(form));
  const query = fold(search.trim());
  const passed = (order ? surestFirst : cases).filter(
    (each) =>
      (!type || each.types.includes(type)) &&
      (!kind || each.kinds.includes(kind)) &&
      (!who || each.who === who) &&
      (!query || searchable(each).includes(query)),
  );
  list.replaceChildren(...passed.slice(0, shown).map((each) => each.element));
  count.textContent = `${passed.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} errors`;
  more.hidden = passed.length <= shown;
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
draw();
list.classList.remove("loading");
form.hidden = false;
