// One text with its spans and a selection. Offsets count characters, as the server does, and not UTF-16 units.

const overlaps = (one, other) => one.start < other.end && other.start < one.end;
const sameRange = (one, other) => one.start === other.start && one.end === other.end;
const hues = new Map();

/** Return the `mark` of a span, around these children. */
function markOf(span, ...children) {
  const mark = element("mark", {}, ...children);
  mark.dataset.label = span.label;
  mark.style.setProperty("--hue", hues.get(span.label) ?? 0);
  return mark;
}

/** Return the nodes of a whole text. `plain` makes those of a stretch between spans, and `marked` that of a span. */
function layOut(length, spans, plain, marked) {
  const nodes = [];
  let place = 0;
  for (const span of spans) {
    nodes.push(...plain(place, span.start), marked(span));
    place = span.end;
  }
  return [...nodes, ...plain(place, length)];
}

class Editor {
  /** Take over an element. `onChange` is called whenever it has been drawn anew. */
  constructor(root, onChange) {
    this.root = root;
    this.onChange = onChange;
    this.activeType = null;
    this.characters = [];
    this.words = [];
    this.spans = [];
    this.intent = null;
    this.selection = null;
    this.history = [];
    this.drag = null;
    root.addEventListener("pointerdown", (event) => this.startDrag(event));
    root.addEventListener("pointermove", (event) => this.continueDrag(event));
    root.addEventListener("pointerup", () => this.endDrag());
    root.addEventListener("pointercancel", () => this.cancelDrag());
  }

  open({ text, words, spans, intent }) {
    this.characters = Array.from(text ?? "");
    this.words = (words ?? []).map(([start, end]) => ({ start, end }));
    // A selection never ends between a letter and its accent, or inside an emoji.
    this.letters = [];
    for (const { segment } of new Intl.Segmenter().segment(text ?? "")) {
      const start = this.letters.at(-1)?.end ?? 0;
      this.letters.push({ start, end: start + Array.from(segment).length });
    }
    this.letters = this.letters.filter((letter) => this.textOf(letter).trim());
    this.history = [];
    this.drag = null;
    this.restore({ spans, intent, selection: null });
  }

  textOf({ start, end }) {
    return this.characters.slice(start, end).join("");
  }

  get selectedSpan() {
    return this.selection && this.spans.find((span) => sameRange(span, this.selection));
  }

  get isRightToLeft() {
    return getComputedStyle(this.root).direction === "rtl";
  }

  // Edits. Each can be undone.

  /** Replace the spans or the intent. */
  change(changes) {
    const { spans, intent, selection } = this;
    this.history.push({ spans, intent, selection });
    this.restore({ spans, intent, selection, ...changes });
  }

  restore({ spans, intent, selection }) {
    this.spans = spans.map(({ start, end, label }) => ({ start, end, label }));
    this.spans.sort((one, other) => one.start - other.start);
    this.intent = intent ?? null;
    this.select(selection);
  }

  undo() {
    this.restore(this.history.pop());
  }

  /** Make a span, in place of any that it touches and of the one that it is `replacing`. */
  mark({ start, end }, label, replacing = null) {
    const made = { start, end, label };
    const others = this.spans.filter((span) => span !== replacing && !overlaps(span, made));
    this.change({ spans: [...others, made], selection: { start, end } });
  }

  chooseType(label) {
    this.activeType = label;
    if (this.selection) this.mark(this.selection, label);
    else this.draw();
  }

  removeSelected() {
    if (!this.selection) return;
    const spans = this.spans.filter((span) => !overlaps(span, this.selection));
    if (spans.length === this.spans.length) return;
    this.change({ spans, selection: this.words.find((word) => overlaps(word, this.selection)) ?? null });
  }

  // The keyboard. A step is 1 towards the end of the text, or -1 towards its start.

  select(range) {
    this.selection = range && { start: range.start, end: range.end };
    this.draw();
  }

  /** Select the next span, or the next word or part of a word that is in none. */
  move(step) {
    const stops = layOut(this.characters.length, this.spans, (start, end) => this.wordsWithin(start, end), (span) => span);
    if (step < 0) stops.reverse();
    const { selection } = this;
    const isAhead = (stop) => (step > 0 ? stop.start >= selection.end : stop.end <= selection.start);
    this.select((selection && stops.find(isAhead)) ?? stops[0] ?? null);
    this.root.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  }

  wordsWithin(start, end) {
    const parts = this.words.map((word) => ({ start: Math.max(word.start, start), end: Math.min(word.end, end) }));
    return parts.filter((part) => part.start < part.end);
  }

  /** Move the "start" or the "end" of the selection. A selected span follows it. */
  moveEdge(edge, step, { byLetter }) {
    if (!this.selection) return this.move(step);
    const places = (byLetter ? this.letters : this.words).map((unit) => unit[edge]);
    const from = this.selection[edge];
    const to = step > 0 ? places.find((place) => place > from) : places.findLast((place) => place < from);
    const range = { ...this.selection, [edge]: to };
    if (to === undefined || range.start >= range.end) return;
    const span = this.selectedSpan;
    if (span) this.mark(range, span.label, span);
    else this.select(range);
  }

  // The mouse, or a finger. A drag goes from an `anchor` to the word or letter under the pointer.

  startDrag(event) {
    if (event.button !== 0 || !this.words.length || !this.activeType) return;
    const edge = event.target.dataset.edge;
    const pressed = this.spans[event.target.closest("mark")?.dataset.span];
    if (edge) {
      const units = (event.altKey ? this.letters : this.words).filter((unit) => overlaps(unit, pressed));
      const anchor =
        edge === "end"
          ? { start: pressed.start, end: Math.min(units[0].end, pressed.end) }
          : { start: Math.max(units.at(-1).start, pressed.start), end: pressed.end };
      this.drag = { anchor, pressed, resized: pressed, hasMoved: false };
    } else {
      const anchor = this.unitAt(event);
      const isBesideTheText = event.target === this.root;
      this.drag = { anchor, pressed, resized: null, hasMoved: false, isBesideTheText };
    }
    this.drag.x = event.clientX;
    this.drag.y = event.clientY;
    this.root.setPointerCapture(event.pointerId);
  }

  continueDrag(event) {
    const { drag } = this;
    if (!drag) return;
    drag.hasMoved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 5;
    if (!drag.hasMoved) return;
    const unit = this.unitAt(event);
    drag.range = { start: Math.min(drag.anchor.start, unit.start), end: Math.max(drag.anchor.end, unit.end) };
    if (!this.selection || !sameRange(drag.range, this.selection)) this.select(drag.range);
  }

  endDrag() {
    const { drag } = this;
    if (!drag) return;
    this.drag = null;
    if (drag.hasMoved) this.mark(drag.range, drag.resized?.label ?? this.activeType, drag.resized);
    else if (drag.pressed) this.select(drag.pressed);
    else if (drag.isBesideTheText) this.select(null);
    else this.mark(drag.anchor, this.activeType);
  }

  cancelDrag() {
    this.drag = null;
    this.select(null);
  }

  /** Return the word nearest to the pointer, or with Alt the letter. */
  unitAt({ clientX: x, clientY: y, altKey }) {
    const pieces = Array.from(this.root.querySelectorAll("[data-start]"));
    const distanceTo = (box) => {
      const across = Math.max(box.left - x, x - box.right, 0);
      const down = Math.max(box.top - y, y - box.bottom, 0);
      return across + 100 * down; // the nearest line comes first
    };
    const nearest = (units) => {
      const distances = units.map((unit) => Math.min(...this.boxesOf(unit, pieces).map(distanceTo)));
      return units[distances.indexOf(Math.min(...distances))];
    };
    const word = nearest(this.words);
    return altKey ? nearest(this.letters.filter((letter) => overlaps(letter, word))) : word;
  }

  /** Return the rectangles in which a range of the text is drawn. */
  boxesOf(range, pieces) {
    return pieces.flatMap((piece) => {
      const start = Number(piece.dataset.start);
      const end = Number(piece.dataset.end);
      if (!overlaps(range, { start, end })) return [];
      const unitsUpTo = (place) => this.textOf({ start, end: Math.min(Math.max(place, start), end) }).length;
      const drawn = new Range();
      drawn.setStart(piece.firstChild, unitsUpTo(range.start));
      drawn.setEnd(piece.firstChild, unitsUpTo(range.end));
      return Array.from(drawn.getClientRects());
    });
  }

  // Drawing.

  draw() {
    const plain = (start, end) => this.piecesOf(start, end);
    this.root.replaceChildren(...layOut(this.characters.length, this.spans, plain, (span) => this.drawSpan(span)));
    this.onChange();
  }

  drawSpan(span) {
    const mark = markOf(span, ...this.piecesOf(span.start, span.end));
    mark.dataset.span = this.spans.indexOf(span);
    if (span === this.selectedSpan) {
      const [start, end] = [element("i", { className: "handle" }), element("i", { className: "handle" })];
      start.dataset.edge = "start";
      end.dataset.edge = "end";
      mark.prepend(start);
      mark.append(end);
      mark.classList.add("selected");
    }
    return mark;
  }

  /** Return a stretch of the text as elements, cut where a selection that is no span starts and ends. */
  piecesOf(start, end) {
    const selection = this.selectedSpan ? null : this.selection;
    const cuts = selection ? [selection.start, selection.end].filter((cut) => start < cut && cut < end) : [];
    const edges = [start, ...cuts, end];
    const ranges = edges.slice(1).map((edge, number) => ({ start: edges[number], end: edge }));
    return ranges
      .filter((range) => range.start < range.end)
      .map((range) => {
        const piece = element("span", {}, this.textOf(range));
        Object.assign(piece.dataset, range);
        if (selection && overlaps(selection, range)) piece.classList.add("selected");
        return piece;
      });
  }
}
