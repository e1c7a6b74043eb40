// Sortable tables and plots. Every page reads without them, so they start once they are near the
// screen, and each library is unpacked when it is first needed.

/** Return the text behind an address made by `data_url` or `packed` in libraries.py. */
function unpack(address) {
  const text = atob(address.slice(address.indexOf(",") + 1));
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream();
  const isPacked = address.startsWith("data:application/gzip");
  return new Response(isPacked ? stream.pipeThrough(new DecompressionStream("gzip")) : stream).text();
}

function once(make) {
  let made;
  return () => (made ??= make());
}

/** Make an element. Strings among its children stay text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Both libraries read strings as markup. */
function escaped(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

async function library(name) {
  const holder = document.getElementById(`library-${name}`);
  if (holder.dataset.style) document.head.prepend(element("style", {}, await unpack(holder.dataset.style)));
  const source = new Blob([await unpack(holder.textContent)], { type: "text/javascript" });
  return import(URL.createObjectURL(source));
}

const plotLibrary = once(() => library("plots").then(() => window.Plotly));
const tableLibrary = once(() => library("tables").then((bundle) => bundle.jQuery.fn.dataTable));

/** Call `start` when `place` comes near the screen. If it fails, only that place says so. */
function whenNear(place, start) {
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    try {
      await start(place);
    } catch (error) {
      console.error(error);
      place.before(element("p", { className: "callout watch" }, `This could not be made interactive: ${error.message}`));
    }
  }, { rootMargin: "200px" });
  observer.observe(place);
}

// Tables

const PAGE_ROWS = 15;
const UNITS = {
  KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12,
  µs: 1e-6, ms: 1e-3, min: 60, h: 3600, day: 86400, days: 86400,
};

/** Return the number that a cell begins with, so that 2 GiB sorts after 900 MiB. */
function quantity(text) {
  const match = /^\s*([-+]?[\d,]*\.?\d+(?:e[-+]?\d+)?)\s*([\p{L}]*)/u.exec(text);
  return match ? Number(match[1].replaceAll(",", "")) * (UNITS[match[2]] ?? 1) : "";
}

/** Keep a spreadsheet from taking a name for a formula. */
function guarded(text) {
  return /^[=+\-@\t\r]/.test(text) && !/^[-+][\d.,]+( %)?$/.test(text) ? `'${text}` : text;
}

function plainText(markup) {
  return new DOMParser().parseFromString(markup, "text/html").body.textContent.trim();
}

/** `options` are DataTables'. Without `data` among them, the rows are the table's own. */
async function sortable(table, options = {}) {
  const DataTable = await tableLibrary();
  const numbers = [...table.tHead.rows[0].cells].map((cell) => cell.matches(".number"));
  for (const cell of table.querySelectorAll("td:not([data-order])")) {
    if (numbers[cell.cellIndex]) cell.dataset.order = quantity(cell.textContent);
  }
  const rows = options.data?.length ?? table.rows.length - 1;
  const body = (cell) => guarded(/[<&]/.test(cell) ? plainText(cell) : String(cell ?? "").trim());
  const download = {
    extend: "csvHtml5", text: "Download CSV", bom: true, exportOptions: { format: { body } },
    filename: table.dataset.name ?? table.closest("[id]:not(table)")?.id ?? "table",
  };
  const made = new DataTable(table, {
    order: [],
    autoWidth: false,
    paging: rows > PAGE_ROWS,
    pageLength: PAGE_ROWS,
    columnDefs: [{ targets: "_all", orderSequence: ["asc", "desc"] }],
    language: { search: "", searchPlaceholder: "Filter", entries: { _: "rows", 1: "row" } },
    layout: {
      topStart: rows > 5 ? "search" : null,
      topEnd: rows > 5 ? { buttons: [download] } : null,
      bottomStart: rows > PAGE_ROWS ? "info" : null,
      bottomEnd: rows > PAGE_ROWS ? "paging" : null,
    },
    ...options,
  });
  if (!options.data) {
    addEventListener("beforeprint", () => made.page.len(-1).draw());
    addEventListener("afterprint", () => made.page.len(PAGE_ROWS).draw());
  }
  return made;
}

// Plots

const SHOWN_AS_TEXT = new Set(["x", "y", "text", "hovertext", "name", "customdata", "ticktext", "categoryarray"]);

/** Return a figure in which whatever may be a name is escaped. Templates are left as they are. */
function withNamesAsText(value, isText = false) {
  if (typeof value === "string") return isText ? escaped(value) : value;
  if (Array.isArray(value)) return value.map((item) => withNamesAsText(item, isText));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, own]) => [key, withNamesAsText(own, SHOWN_AS_TEXT.has(key))]));
}

const notesHolder = document.getElementById("notes-on-plots");
const notesOnPlots = once(async () => JSON.parse(await unpack(notesHolder.dataset.notes)));
const MOST_LABELS = 30;
const MOST_IN_A_LABEL = 5;

function hoverText(notes) {
  const lines = notes.slice(0, MOST_IN_A_LABEL).flatMap((note) => {
    const days = note.to === note.from ? note.from : `${note.from} to ${note.to}`;
    const words = `Note ${note.note}, ${days}${note.exclude ? " (left out)" : ""}: ${note.text}`;
    return (words.length > 200 ? `${words.slice(0, 199)}…` : words).match(/.{1,70}(?=\s|$)|.{1,70}/gu);
  });
  if (notes.length > MOST_IN_A_LABEL) lines.push(`And ${notes.length - MOST_IN_A_LABEL} more under Notes`);
  return lines.map(escaped).join("<br>");
}

/** Return a plot's layout with the notes that meet its axis of time. Close ones share a label.
 * Where x has columns, each named by its start, `meta.until` is the last time in the last one. */
async function withNotes(data, layout) {
  const until = layout?.meta?.until;
  if (!notesHolder || !(until || layout?.xaxis?.type === "date")) return layout;
  const system = layout.meta?.system ?? notesHolder.dataset.system;
  const parsed = (time) => Date.parse(`${time.slice(0, 19).replace(" ", "T")}Z`);
  const times = data.flatMap((trace) => trace.x).map(parsed);
  const [first, last] = [Math.min, Math.max].map((pick) => times.reduce((a, b) => pick(a, b), until ? parsed(until) : times[0]));
  const placeOf = (time) => (until ? times.filter((own) => own < time).length - 0.5 : Math.min(Math.max(time, first), last));
  const at = (place) => (until ? place : new Date(place).toISOString());
  const room = (placeOf(Infinity) - placeOf(first)) / MOST_LABELS;
  // A tint would change what a heat map's colours say, so there the band lies above it.
  const band = until ? { ysizemode: "pixel", yanchor: 1, y0: 1, y1: 6 } : { layer: "below", y0: 0, y1: 1, opacity: 0.18 };
  const shapes = [...(layout.shapes ?? [])];
  const groups = [];
  for (const written of await notesOnPlots()) {
    const note = { ...written, exclude: written.exclude && !layout.meta?.keeps_noted_days };
    const [start, end] = [Date.parse(note.start), Date.parse(note.end)];
    if (!(start <= last && first < end) || (note.systems && !note.systems.split(";").includes(system))) continue;
    const [left, right] = [placeOf(start), placeOf(end)];
    const color = note.exclude ? "#555555" : "#7a4fb5";
    shapes.push({ type: "rect", x0: at(left), x1: at(right), yref: "paper", ...band, fillcolor: color, line: { color, width: 1 } });
    if (left - groups.at(-1)?.left <= room) groups.at(-1).notes.push(note);
    else groups.push({ left, notes: [note] });
  }
  const annotations = groups.map(({ left, notes }) => ({
    x: at(left), xanchor: "left", yref: "paper", y: 1, yanchor: until ? "bottom" : "top", showarrow: false, font: { size: 10 },
    text: `${notes[0].note}${notes.length > 1 ? "…" : ""}`, hovertext: hoverText(notes), bgcolor: "white", bordercolor: "#7a4fb5",
  }));
  return { ...layout, shapes, annotations: [...(layout.annotations ?? []), ...annotations] };
}

/** Draw a plotly.js figure in place of what `place` holds. */
async function draw(place, figure) {
  const Plotly = await plotLibrary();
  const { data, layout: plain } = withNamesAsText(figure);
  const layout = await withNotes(data, plain);
  const axis = { automargin: true, gridcolor: "#e8ecf0", zerolinecolor: "#525b66", title: { standoff: 8 } };
  const template = {
    layout: {
      font: { family: "system-ui, sans-serif", size: 12, color: "#1b1f24" },
      colorway: ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"],
      margin: { l: 10, r: 10, t: 30, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { namelength: -1 },
      xaxis: axis,
      yaxis: axis,
    },
  };
  Plotly.purge(place);
  place.replaceChildren();
  place.style.height = `${layout?.height ?? 320}px`; // After a resize, a plot takes its holder's.
  // No button may lead to another site, or send the data to one.
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  const config = { responsive: true, displaylogo: false, modeBarButtons, toImageButtonOptions: { format: "svg" } };
  return Plotly.newPlot(place, data, { template, ...layout, height: undefined }, config);
}

for (const table of document.querySelectorAll("table.sortable:not([data-own])")) whenNear(table, sortable);
for (const place of document.querySelectorAll(".plot[data-figure]")) {
  whenNear(place, async () => draw(place, JSON.parse(await unpack(place.dataset.figure))));
}

/** Unfold what a link leads into, as not every browser does. */
function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target?.closest("details:not([open])")) return;
  for (let fold; (fold = target.closest("details:not([open])")); ) fold.open = true;
  target.scrollIntoView();
}
addEventListener("hashchange", unfoldTarget);
unfoldTarget();
