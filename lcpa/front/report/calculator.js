"use strict";
const form = document.getElementById("calculator");
const variables = [...form.querySelectorAll("fieldset")];
const [intercept, scale, base] = ["intercept", "scale", "base"].map((name) => Number(form.dataset[name]));

// As a card prints a risk, which is never as 0% or 100%.
function percent(risk) {
  if (risk < 1e-4) return "<0.01%";
  if (risk > 1 - 1e-4) return ">99.99%";
  return (100 * risk).toFixed(risk >= 0.01 && risk <= 0.99 ? 1 : 2) + "%";
}

// The boxes hold text: a browser's number box drops characters that it dislikes, and follows the mouse wheel.
// A comma is a decimal mark, except in "1,500", which could be either and is refused.
function readNumber(text) {
  const plain = text.normalize("NFKC").replace("\u2212", "-");
  const valid = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(plain) && !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(plain);
  return valid ? Number(plain.replace(",", ".")) : NaN;
}

// One variable's points, which are NaN until it is answered, and what is wrong with its answer.
function answer(variable) {
  const box = variable.querySelector('input[type="text"]');
  if (!box) return { points: Number(variable.querySelector(":checked")?.value) };
  const name = variable.querySelector("legend").textContent;
  const text = box.value.trim();
  if (!text) return { points: NaN };
  const value = readNumber(text);
  if (!Number.isFinite(value)) return { points: NaN, fault: `${name}: "${text}" cannot be read as a number.` };
  const band = JSON.parse(box.dataset.bands).find(([end, closed]) => end === null || value < end || (closed && value === end));
  const { least, most, perUnit } = box.dataset;
  const outside = value < Number(least) || value > Number(most);
  return {
    points: band[2] + value * Number(perUnit),
    fault: outside ? `${name}: ${text} is outside the training range of ${least} to ${most}. Check it: the risk may be far off.` : undefined,
  };
}

// Pairs of questions that are both answered yes, although no row had both. Yes is a question's second band.
function clashes() {
  const isYes = (k) => variables[k].querySelectorAll("input")[1].checked;
  const name = (k) => variables[k].querySelector("legend").textContent;
  return JSON.parse(form.dataset.clashes)
    .filter((pair) => pair.every(isYes))
    .map((pair) => `No row had both ${pair.map(name).join(" and ")}. Check them: the risk may be far off.`);
}

// A card flags the scores from its cut-off towards the higher risks.
function showFlag(score) {
  const flag = document.getElementById("flag");
  if (!flag) return;
  const flagged = scale * (score - rounded(Number(flag.dataset.cutoff))) >= 0;
  flag.textContent = Number.isFinite(score) ? (flagged ? "Flagged" : "Not flagged") : "";
  flag.classList.toggle("raised", Number.isFinite(score) && flagged);
}

function rounded(score) {
  return Number(score.toPrecision(12));
}

function show(id, text) {
  document.getElementById(id).textContent = text;
}

function update() {
  const answers = variables.map(answer);
  // The box for an offset is answered like a variable's, but its number is log-odds, not points.
  const sum = (offset) => answers.filter((_, k) => "offset" in variables[k].dataset === offset).reduce((all, each) => all + each.points, 0);
  const total = base + sum(false);
  const logOdds = scale * (total + intercept) + sum(true);
  const known = Number.isFinite(logOdds);
  const risk = 1 / (1 + Math.exp(-logOdds));
  const score = rounded(total);
  const faults = [...answers.map((each) => each.fault).filter(Boolean), ...clashes()];
  const open = answers.filter((each) => Number.isNaN(each.points) && !each.fault).length;
  show("score", Number.isFinite(total) ? String(score) : "");
  show("risk", known ? percent(risk) : "");
  for (const output of form.querySelectorAll(".earlier")) {
    const hazard = Math.min(Math.log1p(Math.exp(logOdds)), Number.MAX_VALUE);
    output.textContent = known ? percent(-Math.expm1(-hazard * Number(output.dataset.share))) : "";
  }
  showFlag(score);
  show("hint", open ? `Answer every variable: ${open} to go.` : "");
  show("fault", faults.join("\n"));
  form.classList.toggle("doubtful", faults.length > 0);
  variables.forEach((variable, k) => variable.classList.toggle("faulty", Boolean(answers[k].fault)));
  document.getElementById("level").style.width = (known ? 100 * risk : 0) + "%";
  for (const cell of form.querySelectorAll(".lookup [data-least]")) {
    cell.classList.toggle("current", known && Number(cell.dataset.least) <= score && score <= Number(cell.dataset.most));
  }
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update));
update();
