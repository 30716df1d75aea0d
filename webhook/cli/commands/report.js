const form = document.querySelector("form");
const rows = [...document.querySelectorAll("details")].map((element) => ({ element, text: null }));

function takes(row, words, chosen) {
  // A row can have several users and ends, one on each line.
  if (!chosen.every(([name, value]) => row.element.dataset[name].split("\n").includes(value))) return false;
  if (words.length) row.text ??= (row.element.textContent + row.element.dataset.app).toLowerCase();
  return words.every((word) => row.text.includes(word));
}

function filter() {
  const words = form.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = [...form.querySelectorAll("select")].filter((list) => list.value).map((list) => [list.name, list.value]);
  for (const row of rows) {
    const hidden = !takes(row, words, chosen);
    if (row.element.hidden !== hidden) row.element.hidden = hidden;
  }
  for (const batch of document.querySelectorAll(".rows")) {
    const shown = batch.querySelectorAll("details:not([hidden])").length;
    batch.hidden = !shown;
    batch.style.setProperty("--rows", shown);
  }
  const count = (kind) => document.querySelectorAll(`.${kind}:not([hidden])`).length;
  form.shown.value = (form.cluster ? "" : `Objects shown: ${count("drift")}. `) + `Entries shown: ${count("entry")}.`;
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
