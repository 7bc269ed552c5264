// The page holds every document and span. This only hides some of them.
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ");
const make = (name, fields, ...children) => {
  const node = Object.assign(document.createElement(name), fields);
  node.append(...children);
  return node;
};

const documents = Array.from(document.querySelectorAll("section"), (element) => ({
  element,
  link: element.querySelector("h2 a"),
  drawn: Array.from(element.querySelectorAll("mark, .relation")),
}));

const boxes = new Map();
const byLabel = Map.groupBy(documents.flatMap((each) => each.drawn), (mark) => mark.dataset.label);
for (const [label, marks] of [...byLabel].sort((a, b) => b[1].length - a[1].length)) {
  const sample = make("mark", {}, `${label} ${marks.length.toLocaleString("en")}`);
  sample.style.setProperty("--hue", marks[0].style.getPropertyValue("--hue"));
  boxes.set(label, make("input", { type: "checkbox", checked: true }));
  byId("legend").append(make("label", {}, boxes.get(label), sample));
}

function drawIndex() {
  const list = document.createDocumentFragment();
  for (const { element, link, drawn } of byId("index").open ? documents : []) {
    const spans = drawn.filter((mark) => mark.matches("mark:not(.off)")).length;
    if (!element.hidden) list.append(make("li", {}, link.cloneNode(true), ` (${spans})`));
  }
  byId("index").lastChild.replaceChildren(list);
}

function draw() {
  const query = fold(byId("search").value.trim()), least = byId("slider").valueAsNumber;
  for (const each of documents) {
    each.element.hidden = Boolean(query) && !(each.text ??= fold(each.element.textContent)).includes(query);
    for (const { dataset, classList } of each.drawn) {
      classList.toggle("off", !boxes.get(dataset.label).checked || dataset.probability < least);
    }
  }
  const shown = documents.filter((each) => !each.element.hidden).length;
  byId("count").value = `${shown.toLocaleString("en")} of ${documents.length.toLocaleString("en")} documents`;
  byId("least").value = least.toFixed(2);
  drawIndex();
}

byId("controls").addEventListener("input", draw);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("index").addEventListener("toggle", drawIndex);
draw();
byId("controls").hidden = byId("index").hidden = false;
