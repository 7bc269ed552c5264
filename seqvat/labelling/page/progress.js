// The score, its curve, and what is being trained.

const TASKS = {
  draft: "A new model is training.",
  full: "The full recipe is training.",
  doubts: "Looking for doubtful answers.",
};
const PLOT = { left: 26, right: 256, top: 8, bottom: 110 };

const points = (score) => (100 * score).toFixed(0);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function showProgress(progress, { hasTypes }) {
  byId("answers").textContent = progress.answers.toLocaleString("en");
  byId("score-name").textContent = hasTypes ? "F1" : "Accuracy";
  byId("f1").textContent = progress.f1 === null ? "–" : points(progress.f1);
  byId("interval").textContent = describeScore(progress, hasTypes);
  byId("advice").textContent = progress.advice;
  byId("advice").classList.toggle("enough", progress.enough);
  byId("training").textContent = describeModel(progress);
  byId("problem").textContent = progress.problem ?? "";
  drawCurve(progress.curve);

  byId("find-doubts").disabled = progress.training === "doubts";
  byId("train-full").disabled = progress.training === "full";
  byId("review").hidden = progress.doubts === null || progress.training === "doubts";
  byId("review").disabled = !progress.doubts;
  byId("review").textContent = progress.doubts ? `Review ${counted(progress.doubts, "answer")}` : "None is in doubt";
  byId("finish-status").textContent = progress.problem ?? describeModel(progress);
}

function describeScore(progress, hasTypes) {
  if (progress.f1 === null) return "";
  const [low, high] = progress["f1-interval"].map(points);
  const interval = `From ${low} to ${high} with 95% confidence, on ${counted(progress.scored_on, "random text")}.`;
  const accuracy = progress["intent-accuracy"];
  return hasTypes && accuracy !== null ? `${interval} ${points(accuracy)}% of their intents are right.` : interval;
}

function describeModel({ trained_on: trainedOn, full, training }) {
  const kind = full ? "The folder holds a model of the full recipe, from" : "The model has learned from";
  const model = trainedOn ? `${kind} ${counted(trainedOn, "text")}.` : "";
  return `${model} ${TASKS[training] ?? ""}`.trim();
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** Draw each model's score against the texts that it learned from, inside the band of its interval. */
function drawCurve(curve) {
  if (curve.length < 2) return byId("curve").replaceChildren();
  const most = curve.at(-1).trained_on;
  const x = (texts) => PLOT.left + ((PLOT.right - PLOT.left) * texts) / most;
  const y = (score) => PLOT.bottom - (PLOT.bottom - PLOT.top) * score;
  const line = (scoreOf) => curve.map((point) => `${x(point.trained_on)},${y(scoreOf(point))}`);
  const band = [...line((point) => point["f1-interval"][0]), ...line((point) => point["f1-interval"][1]).reverse()];
  const grid = [0, 0.5, 1].flatMap((score) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(score), y2: y(score) }),
    shape("text", { x: PLOT.left - 5, y: y(score) + 3 }, points(score)),
  ]);
  byId("curve").replaceChildren(
    ...grid,
    shape("polygon", { points: band.join(" ") }),
    shape("polyline", { points: line((point) => point.f1).join(" ") }),
    shape("text", { x: PLOT.right, y: PLOT.bottom + 15 }, counted(most, "text")),
  );
}
