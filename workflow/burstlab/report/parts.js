// The table of all parts, the heat map, and each part's evidence. See part_evidence.py.

const partsSection = document.getElementById("parts");
const about = partsSection && JSON.parse(partsSection.dataset.about);
const URGENCY = ["problem", "watch", "unknown", "fine"];
const SERIES = {
  "writes": ["#0072b2", "circle"],
  "writes under load": ["#d55e00", "diamond"],
  "reads": ["#009e73", "square"],
  "reads under load": ["#cc79a7", "triangle-up"],
};

const keyOf = (part) => `${part.kind}:${part.name}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const signed = (number, digits = 0) => (number === null ? "" : `${number > 0 ? "+" : ""}${number.toFixed(digits)}`);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const someOf = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

const evidence = once(async () => {
  const { times, parts } = JSON.parse(await unpack(partsSection.dataset.evidence));
  for (const series of parts.flatMap((part) => Object.values(part.history))) {
    for (let i = 1; i < series.at.length; i++) series.at[i] += series.at[i - 1];
  }
  return { times, parts, byKey: new Map(parts.map((part) => [keyOf(part), part])) };
});

function linkTo(kind, name) {
  const link = element("a", { href: "#parts" }, name);
  link.dataset.part = `${kind}:${name}`;
  return link;
}

function badgeOf(part) {
  const badge = element("span", { className: `badge ${part.severity}` }, part.state);
  badge.dataset.sign = about.signs[part.severity];
  return badge;
}

const isFlagged = (part) => URGENCY.indexOf(part.severity) < 2;

/** Return a number that sorts by severity, then a cause before its effects, then by the loss. */
function urgency(part) {
  const loss = isFlagged(part) ? Math.min(part.write ?? 0, part.read ?? 0) : 0;
  return 1000 * URGENCY.indexOf(part.severity) + (part.next_step ? 0 : 300) + loss;
}

// The table

async function partsTable(table) {
  const { parts } = await evidence();
  const column = (value, shown, more = {}) => ({
    data: (part, purpose) => (purpose === "display" ? shown(part) : value(part, purpose)), type: "string", ...more,
  });
  const number = (name, format = String) =>
    column((part) => part[name] ?? "", (part) => (part[name] === null ? "" : format(part[name])), {
      type: "num", className: "number", searchable: false, visible: parts.some((part) => part[name] !== null),
    });
  const columns = [
    column((part) => escaped(part.name), (part) => linkTo(part.kind, part.name).outerHTML),
    column((part) => part.kind, (part) => part.kind),
    column((part) => escaped(part.server), (part) => (part.server ? linkTo("server", part.server).outerHTML : "")),
    column((part, purpose) => (purpose === "sort" ? urgency(part) : `${part.severity} ${part.state}`), (part) => badgeOf(part).outerHTML, { type: "num", className: "words" }),
    number("write", (effect) => signed(effect, 1)),
    number("read", (effect) => signed(effect, 1)),
    number("jobs"),
    number("fullness"),
  ];
  const data = parts.filter((part) => !part.members.length);
  const rank = (part) => (isFlagged(part) ? urgency(part) : 2000);
  return sortable(table, { data: data.sort((a, b) => rank(a) - rank(b)), columns });
}

// The heat map

const MOST_COLUMNS = 200;

async function heatMap(place) {
  const { times, parts } = await evidence();
  const choice = document.querySelector("#heat select");
  for (const kind of ["target", "server", "node"]) {
    for (const series of Object.keys(SERIES)) {
      if (parts.some((part) => part.kind === kind && part.history[series])) choice.add(new Option(`${capitalised(kind)}s: ${series}`, `${kind}:${series}`));
    }
  }
  // It opens where the first suspect is slowest.
  const suspects = parts.filter((part) => part.pairings && part.next_step).sort((a, b) => urgency(a) - urgency(b));
  const first = suspects.find((part) => part.kind !== "node");
  if (first) choice.value = `${first.kind}:${first.pairings.series}`;
  choice.selectedIndex = Math.max(choice.selectedIndex, 0);
  const serverPlace = new Map(parts.filter((part) => part.kind === "server").map((part, n) => [part.name, n]));

  async function redraw() {
    const [kind, series] = choice.value.split(":");
    const rows = parts.filter((part) => part.kind === kind && part.history[series]);
    rows.sort((a, b) => (serverPlace.get(a.server) ?? -1) - (serverPlace.get(b.server) ?? -1));
    // A suspect has a point for every job, and the others may have one for several.
    const others = rows.filter((part) => !isFlagged(part));
    const starts = [...new Set((others.length > rows.length / 2 ? others : rows).flatMap((part) => part.history[series].at))].sort((a, b) => a - b);
    const step = Math.ceil(starts.length / (kind === "node" ? MOST_COLUMNS / 4 : MOST_COLUMNS));
    const edges = starts.filter((_, n) => n % step === 0);
    const columnOf = times.map((_, at) => Math.max(edges.findLastIndex((edge) => edge <= at), 0));
    const z = rows.map((part) => {
      const { at, effect } = part.history[series];
      const sums = Array(edges.length).fill(0), counts = Array(edges.length).fill(0);
      at.forEach((time, n) => { sums[columnOf[time]] += effect[n]; counts[columnOf[time]]++; });
      return sums.map((sum, n) => (counts[n] ? Math.round(sum / counts[n]) : null));
    });
    const trace = {
      type: "heatmap", z, zmin: -50, zmax: 50, hoverongaps: false,
      x: edges.map((at) => times[at].replace("T", " ")),
      y: rows.map((part) => (part.server ? `${part.server} / ${part.name}` : part.name)),
      colorscale: [[0, "#a50f15"], [0.25, "#ef8a62"], [0.5, "#ffffff"], [0.75, "#67a9cf"], [1, "#08519c"]],
      colorbar: { title: { text: "Against peers (%)", side: "right" }, thickness: 12, xref: "container", x: 1, xanchor: "right", len: 220, lenmode: "pixels", y: 1, yanchor: "top" },
      hovertemplate: "%{y}<br>%{x} UTC: %{z:+} %<extra></extra>",
    };
    const shared = step > 1 || rows.some((part) => part.history[series].jobs > 1);
    const layout = {
      // With less than a pixel for each row, a slow one could vanish.
      height: Math.min(Math.max(rows.length, Math.min(22 * rows.length, 420)), 1600) + 110,
      plot_bgcolor: "#d5d9de",
      margin: { r: 170 },
      meta: { until: times.at(-1) },
      annotations: suspects.filter((part) => rows.includes(part)).slice(0, 8).map((part) => ({
        text: `◂ ${part.name}`, xref: "paper", x: 1, xanchor: "left", y: rows.indexOf(part), showarrow: false, bgcolor: "white",
      })),
      xaxis: { type: "category", nticks: 7, tickangle: 0, showgrid: false, title: { text: `Jobs in order (UTC)${shared ? ", several in a column" : ""}` } },
      yaxis: { type: "category", autorange: "reversed", nticks: 40, showgrid: false, title: { text: rows.length > 1600 ? "Several share a line: zoom to see each" : "" } },
    };
    await draw(place, { data: [trace], layout });
    place.on("plotly_click", ({ points }) => { location.hash = encodeURIComponent(keyOf(rows[points[0].pointIndex[0]])); });
  }
  choice.onchange = redraw;
  await redraw();
}

// One part

function pairingsInWords(part) {
  const { partners, low_partners: low, series } = part.pairings;
  const kind = part.kind === "node" ? "target" : "node";
  const whom = partners > 1 ? `${low || "none"} of the ${counted(partners, kind)}` : `the one ${kind}`;
  return `in ${series}, it was ${partners > 1 || low ? "" : "not "}over ${about.practical} % below its peers with ${whom} that it met`;
}

function factsOf(part, related) {
  const facts = Object.entries(part.facts);
  const fullness = (part.kind === "target" ? [part] : related).map((own) => own.fullness).filter((share) => share !== null);
  if (fullness.length) facts.push(["Fullness", [...new Set([Math.min(...fullness), Math.max(...fullness)].map(Math.round))].join(" to ") + " %"]);
  else if (part.kind !== "node") facts.push(["Fullness", "not recorded"]);
  if (part.pairings) facts.push(["Paired with", pairingsInWords(part)]);
  return facts.map(([subject, words]) => [subject, capitalised(words)]);
}

function ticketOf(part, related, facts, times) {
  const lines = [`${about.synthetic ? "[SYNTHETIC DATA] " : ""}${about.system}: ${part.kind} ${part.name}: ${part.state.toLowerCase()}`, ""];
  if (part.server) lines.push(`Server: ${part.server}`);
  if (related.length) lines.push(`${part.members.length ? "Members" : "Targets"}: ${someOf(related.map((own) => own.name), 64)}`);
  lines.push(...facts.map(([subject, words]) => `${subject}: ${words}`));
  const series = part.history[part.pairings?.series];
  if (series?.mib_per_s) {
    lines.push("", `Its latest jobs (${part.pairings.series}; UTC, against its peers, bandwidth of one process):`);
    lines.push(...series.at.map((at, n) => `  ${times[at].slice(0, 16).replace("T", " ")}  ${signed(series.effect[n]).padStart(4)} %  ${series.mib_per_s[n]} MiB/s`).slice(-10));
  }
  if (part.next_step) lines.push("", `Next step: ${part.next_step}.`);
  lines.push("", "Peers are the parts of its kind and class that had the same load.", `Source: ${about.source}`);
  return lines.join("\n");
}

function historyFigure(shown, times) {
  const data = Object.entries(SERIES).flatMap(([name, [color, symbol]]) => {
    const own = shown.filter((part) => part.history[name]);
    const points = own.flatMap((part) => {
      const { at, effect, mib_per_s: rates } = part.history[name];
      return at.map((time, n) => [times[time], effect[n], [shown.length > 1 && part.name, rates && `${rates[n]} MiB/s a process`].filter(Boolean).join(", ")]);
    });
    const [x, y, text] = [0, 1, 2].map((n) => points.map((point) => point[n]));
    const marker = { color, symbol, size: points.length > 100 ? 5 : 8, opacity: 0.85 };
    return own.length ? [{ name: capitalised(name), x, y, text, mode: "markers", marker, hovertemplate: "%{x|%Y-%m-%d %H:%M}: %{y:+} %<br>%{text}" }] : [];
  });
  const band = { type: "rect", layer: "below", xref: "paper", x0: 0, x1: 1, y0: -about.practical, y1: about.practical, fillcolor: "#e6f4ec", line: { width: 0 } };
  const layout = {
    height: 290, showlegend: true, shapes: [band],
    xaxis: { type: "date", title: { text: "Start of the job (UTC)" } },
    yaxis: { title: { text: "Bandwidth against peers (%)" }, autorangeoptions: { include: [-2 * about.practical, 2 * about.practical] } },
  };
  return { data, layout };
}

function smallTable(headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell, n) => element(tag, { className: headings[n].endsWith("(%)") || headings[n] === "Bursts" ? "number" : "" }, cell)));
  const table = element("table", {}, element("thead", {}, row("th", headings)), element("tbody", {}, ...rows.map((cells) => row("td", cells))));
  return element("div", { className: "short" }, table);
}

function ticketBox(text) {
  const box = element("textarea", { readOnly: true, value: text, rows: 11, ariaLabel: "Text for a ticket" });
  const copy = element("button", { className: "plain" }, "Copy");
  copy.onclick = () => {
    box.select();
    // Unlike the clipboard's own interface, this also works on a page that is served without TLS.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Selected: press Ctrl+C";
  };
  return [element("h3", {}, "For a ticket ", copy), box];
}

async function showPart() {
  const dialog = document.getElementById("part");
  const key = new URLSearchParams(`key=${location.hash.slice(1).replaceAll("+", "%2B")}`).get("key");
  if (!/^(target|server|node):/.test(key)) return dialog.close();
  const { times, parts, byKey } = await evidence();
  const part = byKey.get(key);
  if (!part) return dialog.close();
  const members = part.members.map((name) => byKey.get(`${part.kind}:${name}`));
  const related = members.length || part.kind !== "server" ? members : parts.filter((own) => own.server === part.name);
  const facts = factsOf(part, related);
  const shown = (members.length ? members.slice(0, 32) : [part]).filter((own) => Object.keys(own.history).length);
  const [left, right, plot] = [element("div"), element("div"), element("div", { className: "plot" })];

  left.append(element("dl", {}, ...facts.flatMap(([subject, words]) => [element("dt", {}, subject), element("dd", {}, words)])));
  if (part.next_step) left.append(element("p", { className: `callout ${part.severity}` }, element("strong", {}, "Next: "), `${part.next_step}.`));
  left.append(...ticketBox(ticketOf(part, related, facts, times)));
  if (shown.length) {
    const several = shown.some((own) => Object.values(own.history).some((series) => series.jobs > 1));
    const each = several ? "the median of a few jobs" : "one job";
    right.append(element("h3", {}, "History against its peers"), plot, element("p", { className: "soft" }, `Each point is ${each}. The band is within ${about.practical} % of the peers. Drag to zoom.`));
  }
  const lists = element("div", { className: "lists" });
  if (related.length) {
    const rows = related.map((own) => [linkTo(own.kind, own.name), signed(own.write, 1), signed(own.read, 1)]);
    lists.append(element("div", {}, element("h3", {}, members.length ? "Its members" : "Its targets"), smallTable(["Name", "Writes (%)", "Reads (%)"], rows)));
  }
  if (part.pairings) {
    const { partner, pairs, effect, partners } = part.pairings;
    const kind = part.kind === "node" ? "target" : "node";
    const rows = partner.map((name, n) => [linkTo(kind, name), String(pairs[n]), signed(effect[n])]);
    const title = partners > rows.length ? `With ${rows.length} of its ${counted(partners, kind)}` : `With each ${kind}`;
    lists.append(element("div", {}, element("h3", {}, title), smallTable([capitalised(kind), "Bursts", "Against peers (%)"], rows)));
  }
  right.append(lists);

  const close = element("button", { className: "plain", onclick: () => dialog.close() }, "Close");
  const name = element("h2", { id: "part-name" }, `${capitalised(part.kind)}${members.length ? "s" : ""} ${part.name}`);
  const server = part.server ? element("span", {}, "on ", linkTo("server", part.server)) : "";
  const synthetic = about.synthetic ? element("span", { className: "synthetic" }, "Synthetic data") : "";
  for (const old of dialog.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(old);
  dialog.replaceChildren(element("div", { className: "heading" }, name, server, badgeOf(part), synthetic, close), element("div", { className: "halves" }, left, right));
  if (!dialog.open) dialog.showModal();
  close.focus();
  if (shown.length) whenNear(plot, () => draw(plot, historyFigure(shown, times)));
}

if (partsSection) {
  const dialog = document.getElementById("part");
  document.addEventListener("click", (event) => {
    if (event.target === dialog) dialog.close();
    const link = event.target.closest("a[data-part]");
    if (!link) return;
    event.preventDefault();
    location.hash = encodeURIComponent(link.dataset.part).replace("%3A", ":");
  });
  dialog.addEventListener("close", () => {
    if (!dialog.open && /^#(target|server|node)(:|%3A)/.test(location.hash)) history.replaceState(null, "", location.href.split("#")[0]);
  });
  addEventListener("hashchange", showPart);
  showPart();
  const table = document.getElementById("all-parts");
  whenNear(table.parentElement, () => partsTable(table));
  for (const place of document.querySelectorAll("#heat .plot")) whenNear(place, heatMap);
}
