"use strict";
const form = document.getElementById("calculator");
const inputs = [...form.querySelectorAll("input")];
const intercept = Number(form.dataset.intercept);
const scale = Number(form.dataset.scale);

// As a card prints a risk, which is never as 0% or 100%.
function percent(risk) {
  if (risk < 1e-4) return "<0.01%";
  if (risk > 1 - 1e-4) return ">99.99%";
  return (100 * risk).toFixed(risk >= 0.01 && risk <= 0.99 ? 1 : 2) + "%";
}

// One column's thresholds are nested, and its categories and its blank exclude each other.
function keepConsistent(changed) {
  const own = changed.dataset;
  for (const other of inputs) {
    if (other === changed || other.dataset.column !== own.column) continue;
    if (own.threshold !== undefined && other.dataset.threshold !== undefined) {
      const lower = Number(other.dataset.threshold) < Number(own.threshold);
      if (lower === changed.checked) other.checked = changed.checked;
    } else if (changed.checked) {
      other.checked = false;
    }
  }
}

function show(id, text) {
  document.getElementById(id).textContent = text;
}

function update() {
  const values = inputs.map((input) => (input.type === "checkbox" ? Number(input.checked) : input.valueAsNumber));
  const total = values.reduce((sum, value, k) => sum + value * Number(inputs[k].dataset.points), 0);
  const known = Number.isFinite(total);
  const risk = 1 / (1 + Math.exp(-scale * (total + intercept)));
  const score = String(Number(total.toPrecision(12)));
  show("score", known ? score : "\u2013");
  show("risk", known ? percent(risk) : "\u2013");
  show("hint", known ? "" : "Enter every value.");
  document.getElementById("level").style.width = (known ? 100 * risk : 0) + "%";
  for (const cell of document.querySelectorAll("[data-score]")) {
    cell.classList.toggle("current", cell.dataset.score === score);
  }
}

form.addEventListener("input", (event) => {
  keepConsistent(event.target);
  update();
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update));
update();
