"""SYNTHETIC pair tables, saved in every way that is tolerated, and with slips if wanted."""

import gzip
from datetime import UTC, datetime

_STARTS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%f123+02:00",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "",
]
_SLIPS = ["", "x", "#REF!", "-1", "1,250", "1.250", "512.000", "0,5", "0.5", "1.77E+09", "\x7f"]
_SLIPS += ["n" * 300, "20260314", "01/02/2026", "1.234.567", "NA", "2026-02-30", "46082.5"]
_LONG = "a name that is longer than any column of fixed width"


def _rows(random):
    """Return rows with all the optional columns that they may have."""
    choice, rows = random.choice, []
    decimals, form, percent = choice([3, 3, 6, 17]), choice(_STARTS), choice([1, 100])
    nodes = choice([["n1", "n2", "n3"], ["n1", "N1.site", "", "'=n", "é", _LONG], [""]])
    targets = choice([["t0", "t1", "t2"], ["t0", "t1", "", "t0;t1", "t2;t0;t2", "t3;t4"]])
    for run in random.sample(["1", "2.0", "10", "007", "a b"], random.randint(1, 3)):
        of_run = {"experiment": choice(["e", "fan_out", "striping", "mean"]), "run": run}
        of_run |= {"campaign": choice(["", "c"]), "system": choice(["", "fs", "FS"])}
        for instance in random.sample(range(30), random.randint(1, 4)):
            moment = datetime(2026, 3, choice([2, 3, 4, 29]), 2, instance, tzinfo=UTC)
            together = {
                "instance": instance,
                "start": moment.strftime(form) or moment.timestamp() + 0.25,
                "job": choice(["", "NA", "j", "k"]),
                "setting": choice(["", "how=collective", _LONG]),
                "direction": choice(["", "Write", "read"]),
                "shared": choice(["", "yes", "FALSE"]),
            }
            for _ in range(random.randint(1, 4)):
                target = choice(targets)
                own = {
                    "node": choice(nodes),
                    "target": target,
                    "bytes": choice([4096, 4096, "1MiB", "1e6", 123_456_789_012]),
                    "seconds": float(f"{random.uniform(0.8, 5):.{decimals}f}"),
                    "server": ";".join(choice(["", "s1", "s2"]) for _ in target.split(";")),
                    "device": choice(["", "d"]),
                    "pool": choice(["", "nan", "p"]),
                    "status": choice(["", "ok", "failed", "At least"]),
                    "interface": choice(["", "mpiio"]),
                    "aggregation": choice(["", "collective", "plain"]),
                    "role": choice(["", "kernel"]),
                    "fullness": choice(["", "7%", 0.25, 0.5, 0.75 * percent]),
                    "note": choice(["", "two\nlines", 'a "word"', "Total"]),
                    **{name: choice(["", 0, 2]) for name in ("client", "rank", "stripe_count")},
                    **{name: choice(["", 8192]) for name in ("burst_bytes", "size_bytes", "calls")},
                    **{name: choice(["", "n/a", 0.0625]) for name in ("open_s", "create_s")},
                    **{"writers": choice(["", 3]), "placed_as_asked": choice(["", "no"])},
                }
                rows.append(of_run | together | own)
    return rows


def messy_table(random, slips=0):
    """Return a file's content. So many of its cells are `slips`, which may be refused."""
    choice, rows = random.choice, _rows(random)
    required = ["experiment", "run", "instance", "node", "target", "bytes", "start", "seconds"]
    optional = [name for name in rows[0] if name not in required]
    names = required + random.sample(optional, choice([0, 2, 6, len(optional)]))
    random.shuffle(names)
    separator, mark = choice([",.", ",.", ";,", "\t.", "\t,", "|.", " ."])
    quote_all, pad = random.random() < 0.2, choice(["", "", " "])
    for _ in range(slips):
        choice(rows)[choice([*names, "seconds", "start", "bytes"])] = choice(_SLIPS)
    if random.random() < 0.5:
        random.shuffle(rows)

    def line(cells):
        texts = (str(it).replace(".", mark) if type(it) is float else str(it) for it in cells)
        return (separator + pad).join(
            '"{}"'.format(text.replace('"', '""'))
            if quote_all or {*text} & {separator, '"', "\n"} or (separator == " " and not text)
            else text
            for text in texts
        )

    lines = [line(row[name] for name in names) for row in rows]
    total = line(["Total", "12", *[""] * (len(names) - 2)])
    for other in ("", "# A remark", "---", separator * 3, total, "\x1b[0m"):
        if random.random() < 0.3 and separator != " ":
            lines.insert(random.randint(0, len(lines)), other)
    if random.random() < 0.3:  # As where two exports were joined.
        lines += [line(names), *choice([lines, lines[: len(lines) // 2]])]
    text = "\n".join([*choice([[], ["Our bursts", ""]]), line(names), *lines]) + choice(["", "\n"])
    text = text.replace("\n", choice(["\n", "\r\n", "\r"]))
    return choice([bytes, gzip.compress])(text.encode(choice(["utf-8", "utf-8-sig", "utf-16"])))
