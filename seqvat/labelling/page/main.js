// The flow of work: which text is on screen, and what each key and button does.

const PROGRESS_EVERY_MS = 2000;
const FIRST_HUE = 255;
const GOLDEN_ANGLE = 137.5;
const DIGITS = [..."1234567890"];

const state = {
  person: localStorage.getItem("person"),
  types: [],
  intents: [],
  /** The text on screen, as the server described it. */
  shown: { id: null },
  /** The types that the answer on screen will speak for. */
  askedTypes: [],
  /** The doubtful answers that are still to be reviewed. */
  doubts: [],
  /** The edits of the new text, while an earlier answer is on screen. */
  setAside: null,
  alternatives: null,
  typed: "",
  message: "",
  isBusy: false,
  retry: null,
};
const editor = new Editor(byId("text"), drawControls);

const namesOf = (choices) => choices.map((choice) => choice.name);
const isEarlierAnswer = () => Boolean(state.shown.isEarlier);

// Requests. One runs at a time, so that a key that is held down cannot answer a text unseen.

/** Do some work with the server. If it fails, the screen stays as it is, and says why. */
async function attempt(what, work) {
  if (state.isBusy) return;
  state.isBusy = true;
  document.body.ariaBusy = "true";
  try {
    await work();
    state.retry = null;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    state.retry = () => attempt(what, work);
    byId("reason").textContent = `${error.what ?? what}: ${error.message.replace(/[.]$/, "")}.`;
    if (error.status === 401) askWhoIsLabelling({ needsToken: true });
  } finally {
    state.isBusy = false;
    document.body.ariaBusy = "false";
    byId("failure").hidden = !state.retry;
  }
}

async function start() {
  const schema = await get("schema");
  state.person ||= schema.by;
  if (!state.person) return askWhoIsLabelling({ needsToken: false });
  byId("open-person").textContent = state.person;
  await showNext();
  refreshProgress();
}

async function showNext() {
  if (state.doubts.length) return show({ ...state.doubts[0], isEarlier: true });
  // Somebody else may have added a type.
  const [schema, next] = await Promise.all([get("schema"), get("next", { by: state.person })]);
  const { setAside } = state;
  state.setAside = null;
  useSchema(schema);
  show(next);
  if (setAside?.id === next.id) editor.change({ spans: setAside.spans, intent: setAside.intent });
}

/** Save an answer and go on. `answerOf` is called at each try, so that edits after a failure are saved too. */
function save(answerOf) {
  const { id } = state.shown;
  if (id === null) return;
  attempt("Not saved", async () => {
    await post("answer", { id, by: state.person, ...answerOf() });
    state.doubts = state.doubts.filter((doubtful) => doubtful.id !== id);
    await showNext().catch((error) => {
      throw Object.assign(error, { what: "Saved, but there is no next text" });
    });
    refreshProgress();
  });
}

function accept() {
  if (!state.types.length && !editor.intent) return say("Choose an intent, or skip the text.");
  save(() => ({ spans: editor.spans, intent: editor.intent, types: state.askedTypes }));
}

function skip() {
  if (isEarlierAnswer() && state.doubts.length) return passOverDoubt();
  save(() => ({ skip: true }));
}

function passOverDoubt() {
  state.doubts.shift();
  attempt("Cannot go on", showNext);
}

function undo() {
  if (editor.history.length) return editor.undo();
  attempt("Not undone", async () => {
    try {
      const undone = await post("undo", { by: state.person });
      show({ ...undone, isUndone: true });
      refreshProgress();
    } catch (error) {
      if (error.status !== 422) throw error;
      say("There is nothing more to undo.");
    }
  });
}

function showEarlier(answer) {
  if (!isEarlierAnswer() && editor.history.length) {
    state.setAside = { id: state.shown.id, spans: editor.spans, intent: editor.intent };
  }
  show({ ...answer, isEarlier: true });
}

function leaveEarlier() {
  state.doubts = [];
  attempt("Cannot go on", showNext);
}

/** Replace the marks with the model's next best answer, or with the one before. */
function stepThroughAlternatives(step) {
  const { id, doubt } = state.shown;
  if (id === null) return;
  if (doubt && !editor.history.length) return takeSuggestion(doubt);
  attempt("No alternatives", async () => {
    state.alternatives ??= { place: -1, ...(await get("alternatives", { id })) };
    const { alternatives, place } = state.alternatives;
    if (!alternatives.length) return say(state.shown.random ? "A random text has no suggestions." : "There is no model yet.");
    let next = place + step;
    if (alternatives[next] && isOnScreen(alternatives[next])) next += step;
    if (!alternatives[next]) return say("The model has no further answer.");
    state.alternatives.place = next;
    const { spans, intent } = alternatives[next];
    editor.change({ spans, intent: state.types.length ? editor.intent : intent, selection: null });
    say(`The model's answer ${next + 1} of ${alternatives.length}.`);
  });
}

function isOnScreen({ spans, intent }) {
  if (!state.types.length) return intent === editor.intent;
  const key = (list) => JSON.stringify(list.map(({ start, end, label }) => [start, end, label]));
  return key(spans) === key(editor.spans);
}

function takeSuggestion({ given, suggested }) {
  const replaced = [...given.spans, ...suggested.spans];
  const kept = editor.spans.filter((span) => !replaced.some((other) => overlaps(span, other)));
  editor.change({ spans: [...kept, ...suggested.spans], intent: suggested.intent ?? editor.intent, selection: null });
}

async function refreshProgress() {
  try {
    showProgress(await get("progress"), { hasTypes: state.types.length > 0 });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    byId("training").textContent = `This is out of date: ${error.message}.`;
  }
}

// What is on screen.

function useSchema({ types, intents }) {
  Object.assign(state, { types, intents });
  // A person must tell the types apart at a glance, so each hue lies as far as it can from those before it.
  namesOf([...types, ...intents]).forEach((name, number) => {
    if (!hues.has(name)) hues.set(name, FIRST_HUE + GOLDEN_ANGLE * number);
  });
  editor.activeType ??= types[0]?.name;
}

function show(shown) {
  Object.assign(state, { shown, alternatives: null, typed: "", message: "", retry: null });
  // An earlier answer goes on saying nothing of a newer type, unless a span of it is drawn.
  state.askedTypes = shown.isEarlier && !shown.skipped ? shown.types : namesOf(state.types);
  byId("failure").hidden = true;
  byId("note").textContent = noteOn(shown);
  byId("before").textContent = shown.before?.trim() ?? "";
  byId("after").textContent = shown.after?.trim() ?? "";
  byId("leave").hidden = !shown.isEarlier;
  editor.open(shown);
  editor.root.focus({ preventScroll: true });
}

function noteOn(shown) {
  if (shown.id === null) return "No text is left to label.";
  if (shown.doubt) {
    const { given, suggested } = shown.doubt;
    const change = `The models would have ${describeMarks(suggested)} instead of ${describeMarks(given)}.`;
    return `${change} Next best takes that, and Skip leaves the answer as it is. ${state.doubts.length} to review.`;
  }
  if (shown.isEarlier) return `${shown.skipped ? "Skipped" : "Answered"} by ${shown.by || "a script"}. Accept saves your changes.`;
  if (shown.isUndone) return "Your answer is undone. Accept saves this text again.";
  if (shown.random) return "A random text. It scores the model, so nothing is suggested.";
  return shown.spans.length || shown.intent ? "Check the suggestions, and add what is missing." : "Mark what you find.";
}

function describeMarks({ spans, intent }) {
  if (intent) return `the intent ${intent}`;
  return spans.length ? `“\u2068${spans[0].text}\u2069” as ${spans[0].label}` : "no span";
}

function say(message) {
  state.message = message;
  drawControls();
}

/** Return the types and intents whose names have what was typed. A whole name comes first, and then a name's start. */
function matchesOfTyped() {
  const typed = state.typed.toLowerCase();
  const rank = ({ name }) => (name.toLowerCase() === typed ? -1 : name.toLowerCase().indexOf(typed));
  const matches = [...state.types, ...state.intents].filter(({ name }) => name.toLowerCase().includes(typed));
  return matches.sort((one, other) => rank(one) - rank(other));
}

/** The choices that the digits stand for. */
const numberedChoices = () => (state.types.length ? state.types : state.intents);

function choose(choice) {
  state.typed = "";
  if (!choice) drawControls();
  else if (state.types.includes(choice)) editor.chooseType(choice.name);
  else editor.change({ intent: choice.name === editor.intent && state.types.length ? null : choice.name });
}

function drawControls() {
  const matches = matchesOfTyped();
  const buttonOf = (choice, chosenName) => {
    const digit = DIGITS[numberedChoices().indexOf(choice)];
    const button = element("button", { className: "choice", title: choice.description }, element("bdi", {}, choice.name));
    if (digit) button.prepend(element("kbd", {}, digit));
    button.ariaPressed = String(choice.name === chosenName);
    button.style.setProperty("--hue", hues.get(choice.name));
    button.classList.toggle("unmatched", !matches.includes(choice));
    button.classList.toggle("first-match", Boolean(state.typed) && choice === matches[0]);
    onPress(button, () => choose(choice));
    return button;
  };
  byId("types").replaceChildren(...state.types.map((type) => buttonOf(type, editor.activeType)));
  byId("intents").replaceChildren(...state.intents.map((intent) => buttonOf(intent, editor.intent)));
  for (const id of ["accept", "skip", "next-best"]) byId(id).disabled = state.shown.id === null;
  byId("remove").disabled = !editor.selectedSpan;
  byId("status").textContent = statusLine(matches);
  state.message = "";
}

function statusLine(matches) {
  if (state.typed) return matches.length ? `${state.typed}: Enter chooses ${matches[0].name}.` : `No name has “${state.typed}”.`;
  if (state.message || !editor.selection) return state.message;
  const selected = `“\u2068${editor.textOf(editor.selection)}\u2069”`;
  return editor.selectedSpan ? `${selected} has the type ${editor.selectedSpan.label}.` : `Choose a type for ${selected}.`;
}

// Dialogs.

function askWhoIsLabelling({ needsToken }) {
  byId("person-name").value = state.person ?? "";
  byId("token-field").hidden = !needsToken;
  byId("person-problem").textContent = needsToken && sessionStorage.getItem("token") ? "That token is wrong." : "";
  byId("person").showModal();
}

function takePerson() {
  const person = byId("person-name").value.trim();
  const isSamePerson = person === state.person && state.retry;
  state.person = person;
  localStorage.setItem("person", person);
  if (!byId("token-field").hidden) sessionStorage.setItem("token", byId("token").value);
  byId("person").close();
  if (isSamePerson) state.retry();
  else attempt("Cannot start", start);
}

async function addType() {
  const name = byId("type-name").value.trim();
  try {
    useSchema(await post("types", { name }));
  } catch (error) {
    byId("type-problem").textContent = error.message;
    return;
  }
  if (!isEarlierAnswer()) state.askedTypes = namesOf(state.types);
  byId("new-type").close();
  editor.activeType = name;
  if (editor.selectedSpan) editor.select(null);
  editor.chooseType(name);
}

function openNewType() {
  byId("type-name").value = "";
  byId("type-problem").textContent = "";
  byId("new-type").showModal();
}

function openSearch() {
  byId("results").replaceChildren();
  byId("search").showModal();
  byId("query").select();
  search();
}

async function search() {
  const query = byId("query").value;
  try {
    const { total, answers } = await get("answers", { q: query });
    if (query !== byId("query").value) return;
    const rest = total > answers.length ? `, of which these are the latest ${answers.length}` : "";
    byId("found").textContent = `${counted(total, "answer")}${rest}.`;
    byId("results").replaceChildren(...answers.map(resultOf));
  } catch (error) {
    byId("found").textContent = `Cannot search: ${error.message}.`;
  }
}

function resultOf(answer) {
  const characters = Array.from(answer.text);
  const plain = (start, end) => [characters.slice(start, end).join("")];
  const marked = (span) => markOf(span, ...plain(span.start, span.end));
  const nodes = layOut(characters.length, answer.skipped ? [] : answer.spans, plain, marked);
  const about = [answer.by, answer.skipped ? "skipped" : answer.intent].filter(Boolean).join(" · ");
  const text = element("span", { className: "seqvat-text", dir: "auto" }, ...nodes);
  const button = element("button", {}, text, element("small", {}, about));
  button.addEventListener("click", () => {
    byId("search").close();
    state.doubts = [];
    showEarlier(answer);
  });
  return button;
}

async function startTask(route) {
  try {
    await post(route);
    byId("finish-problem").textContent = "";
    refreshProgress();
  } catch (error) {
    byId("finish-problem").textContent = `Not started: ${error.message}.`;
  }
}

function reviewDoubts() {
  byId("finish").close();
  attempt("Cannot get the doubts", async () => {
    state.doubts = (await get("doubts")).answers;
    if (state.doubts.length) showEarlier(state.doubts[0]);
  });
}

// Keys and buttons.

function setTyped(typed) {
  state.typed = typed;
  drawControls();
}

const isCharacter = (event) => Array.from(event.key).length === 1 && !event.ctrlKey && !event.metaKey;

/** Return what a key does while a name is being typed, if anything. */
function actionWhileTyping(event) {
  if (event.key === "Enter") return () => choose(matchesOfTyped()[0]);
  if (event.key === "Escape") return () => setTyped("");
  if (event.key === "Backspace") return () => setTyped(Array.from(state.typed).slice(0, -1).join(""));
  if (isCharacter(event)) return () => setTyped(state.typed + event.key);
  return null;
}

function actionOfSideArrow(event) {
  const step = (event.key === "ArrowRight") === editor.isRightToLeft ? -1 : 1;
  const edge = event.ctrlKey || event.metaKey ? "start" : "end";
  if (event.shiftKey) return () => editor.moveEdge(edge, step, { byLetter: event.altKey });
  return event.altKey || event.metaKey ? null : () => editor.move(step);
}

/** Return what a key does, if anything. */
function actionOf(event) {
  const { key } = event;
  if (key === "ArrowLeft" || key === "ArrowRight") return actionOfSideArrow(event);
  if (event.ctrlKey || event.metaKey) return key.toLowerCase() === "z" && !event.shiftKey ? undo : null;
  if (state.typed) return actionWhileTyping(event);
  if (key === "Enter" && event.target.closest("button")) return null; // it presses the button that has the focus
  if (DIGITS.includes(key)) return () => choose(numberedChoices()[DIGITS.indexOf(key)]);
  if (isCharacter(event) && /\p{L}/u.test(key)) return () => setTyped(key);
  const actions = {
    Enter: accept,
    "-": skip,
    ArrowDown: () => stepThroughAlternatives(1),
    ArrowUp: () => stepThroughAlternatives(-1),
    Backspace: () => editor.removeSelected(),
    Delete: () => editor.removeSelected(),
    Escape: () => (isEarlierAnswer() && !editor.selection ? leaveEarlier() : editor.select(null)),
    "/": openSearch,
    "?": () => byId("keys").showModal(),
  };
  return actions[key];
}

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  const wouldAnswerUnseen = event.repeat && [accept, skip, undo].includes(action);
  if (!state.isBusy && !wouldAnswerUnseen) action();
});

/** Have a button do something and hand the focus back to the text, so that Enter goes on accepting. */
function onPress(button, action) {
  button.addEventListener("click", () => {
    editor.root.focus({ preventScroll: true });
    action();
  });
}

function onSubmit(dialogId, action) {
  byId(dialogId).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onPress(byId("accept"), accept);
onPress(byId("skip"), skip);
onPress(byId("next-best"), () => stepThroughAlternatives(1));
onPress(byId("remove"), () => editor.removeSelected());
onPress(byId("undo"), undo);
onPress(byId("leave"), leaveEarlier);
onPress(byId("retry"), () => state.retry?.());
onPress(byId("open-search"), openSearch);
onPress(byId("open-keys"), () => byId("keys").showModal());
onPress(byId("open-person"), () => askWhoIsLabelling({ needsToken: false }));
onPress(byId("open-new-type"), openNewType);
onPress(byId("open-finish"), () => byId("finish").showModal());
onSubmit("person", takePerson);
onSubmit("new-type", addType);
onSubmit("search", () => byId("results").firstChild?.click());
byId("query").addEventListener("input", search);
byId("find-doubts").addEventListener("click", () => startTask("doubts"));
byId("train-full").addEventListener("click", () => startTask("finish"));
byId("review").addEventListener("click", reviewDoubts);
for (const button of document.querySelectorAll("[data-closes]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
window.addEventListener("beforeunload", (event) => {
  if (state.retry && state.shown.id !== null) event.preventDefault();
});

attempt("Cannot start", start);
setInterval(() => {
  if (state.person && !document.hidden) refreshProgress();
}, PROGRESS_EVERY_MS);
