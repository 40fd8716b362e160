
// JSON's strings are YAML's too, but YAML refuses or folds some characters that JSON leaves as they are.
function quoted(text) {
  const escaped = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`;
  return JSON.stringify(text.toWellFormed()).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escaped);
}

// Each rule is [match, column, setting], as YAML. "Not personal" gives none until it has a reason.
function rulesOf(form) {
  const reason = form.elements.reason.value.trim();
  if (form.elements.choice.value === "hide") return JSON.parse(form.dataset.hide);
  if (form.elements.choice.value !== "exempt" || !reason) return [];
  return JSON.parse(form.dataset.exempt).map(([match, column]) => [match, column, `{not_pii: ${quoted(reason)}}`]);
}

function asYaml(rules, defaultTag) {
  const tables = new Map();
  for (const [match, column, setting] of rules) {
    if (!tables.has(match)) tables.set(match, new Map());
    const columns = tables.get(match);
    // Two decisions can meet in one column, through a view. To hide it is the safer.
    if (!columns.has(column) || columns.get(column).startsWith("{not_pii")) columns.set(column, setting);
  }
  const needsDefault = rules.some(([, , setting]) => setting === "{hidden: true}");
  const lines = [...(needsDefault ? defaultTag : []), "tables:"];
  for (const [match, columns] of tables) {
    lines.push(`  - match: ${match}`, "    columns:");
    for (const [column, setting] of columns) lines.push(`      ${column}: ${setting}`);
  }
  return `${lines.join("\n")}\n`;
}

document.addEventListener("DOMContentLoaded", () => {
  const queue = document.getElementById("queue");
  const section = document.getElementById("rules");
  const output = section.querySelector("pre code");
  const status = document.querySelector("#progress [role=status]");
  const download = document.querySelector("#progress button");
  const forms = [...queue.querySelectorAll(".decision")];
  const marked = new Set();

  function update() {
    const chosen = forms.filter((form) => marked.has(form)).map(rulesOf);
    const decided = chosen.filter((rules) => rules.length).length;
    const defaultTag = JSON.parse(section.dataset.defaultTag);
    output.textContent = decided ? asYaml(chosen.flat(), defaultTag) : "# Nothing is decided yet.";
    status.textContent = `Decided ${decided.toLocaleString("en")} of ${forms.length.toLocaleString("en")}.`;
    if (decided < marked.size) status.textContent += ` Waiting for a reason: ${marked.size - decided}.`;
    download.disabled = !decided;
  }

  queue.addEventListener("input", (event) => {
    const form = event.target.closest(".decision");
    if (!form) return;
    const { choice, reason } = form.elements;
    if (choice.value) marked.add(form);
    else marked.delete(form);
    reason.hidden = choice.value !== "exempt";
    update();
  });
  queue.addEventListener("submit", (event) => event.preventDefault());
  download.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([output.textContent], { type: "application/yaml" }));
    Object.assign(document.createElement("a"), { href, download: "governance-rules.yaml" }).click();
  });
  update();
});
