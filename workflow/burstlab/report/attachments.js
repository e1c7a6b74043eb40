// An attached table shows its first rows. Once it is opened, all of its file takes their place.

function parseCsv(text, separator) {
  const field = new RegExp(`(?:"((?:[^"]+|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(field)) {
    rows.at(-1).push(plain ?? quoted.replaceAll('""', '"'));
    if (end !== separator) rows.push([]);
    if (!end) break;
  }
  return rows.filter((row) => row.some(Boolean));
}

async function wholeTable(table) {
  const link = table.closest(".attachment").querySelector("a[download]");
  if (!link) return sortable(table);
  const text = await unpack(link.getAttribute("href"));
  const [, ...data] = parseCsv(text, link.download.includes(".tsv") ? "\t" : ",");
  // The apostrophe in front of a formula is for spreadsheets.
  const asText = (cell) => escaped(cell.replace(/^'(?='*[=+\-@\t\r])/, ""));
  const columns = [...table.tHead.rows[0].cells].map((cell) => ({
    type: cell.matches(".number") ? "num" : "string",
    render: asText,
    defaultContent: "",
  }));
  table.tBodies[0].replaceChildren();
  return sortable(table, { data, columns });
}

for (const table of document.querySelectorAll("table.preview")) whenNear(table, wholeTable);
