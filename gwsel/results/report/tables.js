const words = new Intl.Collator("en", { numeric: true });

// Empty cells go last either way.
function compare(one, other, direction) {
  if (!one.textContent || !other.textContent) return !one.textContent - !other.textContent;
  if (one.dataset.key === undefined) return direction * words.compare(one.textContent, other.textContent);
  const [a, b] = [one, other].map((cell) => Number(cell.dataset.key.replace("inf", "Infinity")));
  return direction * ((a > b) - (a < b));
}

for (const button of document.querySelectorAll(".rows th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const cell = (row) => row.cells[heading.cellIndex];
    body.append(...[...body.rows].sort((one, other) => compare(cell(one), cell(other), direction)));
  });
}
