// Sorting and filtering. Only a page of rows is in the document, however long the table.

function enliven(figure) {
  const PAGE = 100;
  const body = figure.querySelector("tbody");
  const rows = [...body.rows, ...(body.querySelector("template")?.content.children ?? [])];
  const filter = element("input", { type: "search", placeholder: `Filter ${rows.length} rows` });
  const more = element("button");
  const collator = new Intl.Collator("en", { numeric: true });
  let limit = PAGE;

  function show() {
    const wanted = filter.value.toLowerCase();
    const matching = wanted ? rows.filter((row) => row.textContent.toLowerCase().includes(wanted)) : rows;
    body.replaceChildren(...matching.slice(0, limit));
    more.hidden = matching.length <= limit;
    more.textContent = `Show more (${matching.length - limit} left)`;
  }

  function sortBy(header) {
    const isNumber = header.classList.contains("number");
    const current = header.getAttribute("aria-sort");
    const descending = current ? current === "ascending" : isNumber;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");

    const keyOf = (cell) => (isNumber ? parseFloat(cell?.dataset.value ?? cell?.textContent.replaceAll(",", "")) : (cell?.textContent ?? ""));
    const keys = new Map(rows.map((row) => [row, keyOf(row.cells[header.cellIndex])]));
    rows.sort((first, second) => {
      const [a, b] = [keys.get(first), keys.get(second)];
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b); // unknowns go last
      return (descending ? -1 : 1) * (isNumber ? a - b : collator.compare(a, b));
    });
    show();
  }

  for (const header of figure.querySelectorAll("th")) {
    header.tabIndex = 0;
    header.onclick = () => sortBy(header);
    header.onkeydown = (event) => event.key === "Enter" && sortBy(header);
  }
  body.onclick = (event) => event.target.closest("td.name")?.classList.add("whole");
  filter.oninput = show;
  more.onclick = () => {
    limit += 5 * PAGE;
    show();
  };
  if (rows.length > 5) figure.querySelector("figcaption").after(filter);
  figure.append(more);
  show();
}

document.querySelectorAll("figure.table").forEach(enliven);
