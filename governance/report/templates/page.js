"use strict";

// Set before the body is parsed, so that the browser never lays out more rows than one page holds.
document.documentElement.classList.add("js");

function enliven(listing) {
  const page = Number(listing.dataset.page);
  const form = listing.querySelector("form");
  const search = form.querySelector("[type=search]");
  const filters = [...form.querySelectorAll("[data-facet]")];
  const buttons = [...listing.querySelectorAll("[data-show]")];
  const status = listing.querySelector("[role=status]");
  const rows = [...listing.querySelector("tbody").rows].map((element) => ({
    element,
    facets: JSON.parse(element.dataset.facets),
    group: element.querySelector("[data-group]")?.dataset.group,
    text: element.textContent.toLowerCase(),
  }));

  const passes = (filter, value) =>
    filter.value === "" ||
    (value !== null && (filter.type === "number" ? value >= filter.valueAsNumber : String(value) === filter.value));

  let limit = page;

  function show(newLimit) {
    limit = newLimit;
    const words = search.value.toLowerCase().split(/\s+/);
    let matches = 0;
    let previous;
    for (const row of rows) {
      const fits =
        filters.every((filter, index) => passes(filter, row.facets[index])) &&
        words.every((word) => row.text.includes(word));
      matches += fits;
      row.element.classList.toggle("on", fits && matches <= limit);
      if (fits && row.group) {
        row.element.classList.toggle("continues", row.group === previous);
        previous = row.group;
      }
    }
    const [shown, matching, all] = [Math.min(limit, matches), matches, rows.length].map((n) => n.toLocaleString("en"));
    if (matches === rows.length) status.textContent = `Showing ${shown} of ${all}.`;
    else if (matches) status.textContent = `Showing ${shown} of ${matching} that match, out of ${all}.`;
    else status.textContent = "Nothing matches.";
    for (const button of buttons) button.hidden = matches <= limit;
  }

  form.addEventListener("input", () => show(page));
  // The fields are cleared only after this event.
  form.addEventListener("reset", () => setTimeout(show, 0, page));
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of buttons) {
    button.addEventListener("click", () => show(button.dataset.show === "all" ? Infinity : limit + 4 * page));
  }
  // Paper has no button for more, so it gets every row that matches.
  let limitOnScreen = limit;
  window.addEventListener("beforeprint", () => {
    limitOnScreen = limit;
    show(Infinity);
  });
  window.addEventListener("afterprint", () => show(limitOnScreen));
  show(page);
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll(".listing").forEach(enliven));
