"""The tables of the Lustre Monitoring Tool, extracted into SQLite."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import MIB, some_of
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Series, make_series

SOURCE = "LMT"
MARK = b"SQLite format 3\0"
MOST_BYTES = 512 * MIB
_OPERATIONS = {"opens": "open", "stats": "getattr"}


class _Extract:
    def __init__(self, reading: Reading, database: sqlite3.Connection) -> None:
        self._reading, self._database = reading, database
        self.tables = {row[0].upper() for row in database.execute("SELECT name FROM sqlite_master")}
        stamps = self.select("TIMESTAMP_INFO", ["TS_ID"], "TIMESTAMP")
        stamps = stamps.dropna(subset="TS_ID").drop_duplicates("TS_ID").sort_values("TS_ID")
        texts = stamps["TIMESTAMP"].astype("str")
        plain = texts.where(texts.str.fullmatch(r"\d{4}-\d\d-\d\d[ T][\d:.]+"))
        clock = pd.to_datetime(plain, format="ISO8601", errors="coerce")
        if clock.isna().any():
            odd, fix = texts[clock.isna()].iloc[0], "LMT writes times like 2026-03-01 14:05:00"
            raise UserError(f"{reading.path}: TIMESTAMP_INFO has {odd!r}; {fix}")
        self._times = pd.Series(reading.epoch(pd.DatetimeIndex(clock)), stamps["TS_ID"])

    def select(self, table: str, numbers: list[str], *texts: str, where: str = "") -> pd.DataFrame:
        """Read a table's columns. Numbers may be stored as text, as by SQLite's `.import`."""
        columns = [*numbers, *texts]
        rows = self._database.execute(f"SELECT {', '.join(columns)} FROM {table} {where}")
        batches = [pd.DataFrame(columns=columns).astype(dict.fromkeys(numbers, float))]
        while batch := rows.fetchmany(200_000):
            frame = pd.DataFrame(batch, columns=columns)
            frame[numbers] = frame[numbers].apply(pd.to_numeric, errors="coerce").astype(float)
            batches.append(frame)
        return pd.concat(batches, ignore_index=True)

    def targets(self, kind: str) -> pd.DataFrame:
        """Return each OST's or MDT's `filesystem` and `part`, and whether it should be `there`."""
        offline = ["OFFLINE"] if kind == "OST" else []
        info = self.select(f"{kind}_INFO", [f"{kind}_ID", *offline], f"{kind}_NAME")
        info = info.drop_duplicates(f"{kind}_ID").set_index(f"{kind}_ID")
        names = info[f"{kind}_NAME"].astype("str").str.removesuffix("_UUID")
        parts = names.str.extract(r"^(?:(?P<filesystem>.*)-)?(?P<part>.*)").fillna("")
        return parts.assign(there=~info[offline].gt(0).any(axis=1))

    def samples(self, table: str, columns: dict[str, str], where: str = "") -> pd.DataFrame:
        """Read a table's samples with their times. `columns` gives each its new name."""
        rows = self.select(table, [f"{table[:3]}_ID", "TS_ID", *columns], where=where)
        rows = rows.rename(columns={f"{table[:3]}_ID": "id", **columns})
        for name in columns.values():
            rows[name] = rows[name].where(np.isfinite(rows[name]) & (rows[name] >= 0))
        return rows.assign(time=rows["TS_ID"].map(self._times))

    def counters(self, rows: pd.DataFrame, targets: pd.DataFrame, metric: str) -> list[Series]:
        series = []
        for name, own in targets.groupby("filesystem"):
            named = rows.assign(part=rows["id"].map(own["part"].astype("category")))
            listed = own.loc[own["there"], "part"]
            series += make_series(SOURCE, metric, "counter", named, name, all_parts=listed)
            if silent := sorted(set(listed) - set(named["part"].dropna().unique())):
                self._reading.say(
                    f"{self._reading.path} has no rows of {some_of(silent)}, so totals over the "
                    f"{silent[0][:3]}s are missing; if that is retired, take it out of the extract"
                )
        return series

    def cpu(self, kind: str, metric: str) -> list[Series]:
        """Read the load of the servers that have rows: one that is down all day has none."""
        rows = self.samples(f"{kind}_DATA", {"PCT_CPU": metric})
        names = {number: f"{kind} {number:.0f}" for number in rows["id"].dropna().unique()}
        rows["part"] = rows["id"].map(pd.Series(names, dtype="category"))
        return make_series(SOURCE, metric, "level", rows, all_parts=names.values())


def _read(extract: _Extract) -> list[Series]:
    series = []
    if "OST_DATA" in extract.tables:
        columns = {"READ_BYTES": "bytes_read", "WRITE_BYTES": "bytes_written"}
        rows, targets = extract.samples("OST_DATA", columns), extract.targets("OST")
        for metric in columns.values():
            series += extract.counters(rows, targets, metric)
    for metric, name in _OPERATIONS.items() if "MDS_OPS_DATA" in extract.tables else ():
        ids = f"SELECT OPERATION_ID FROM OPERATION_INFO WHERE OPERATION_NAME = '{name}'"
        where = f"WHERE OPERATION_ID IN ({ids})"
        rows = extract.samples("MDS_OPS_DATA", {"SAMPLES": metric}, where)
        series += extract.counters(rows, extract.targets("MDS"), metric)
    for kind, metric in (("MDS", "mds_cpu"), ("OSS", "oss_cpu")):
        if f"{kind}_DATA" in extract.tables:
            series += extract.cpu(kind, metric)
    return series


def read(reading: Reading, content: bytes) -> list[Series]:
    # From memory, since it may have been gzipped. SQLite opens nothing there that is marked as
    # having a write-ahead log, so the two bytes that say so are set back.
    image = bytearray(content)
    image[18:20] = b"\1\1"
    try:
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(image)
            del image
            return _read(_Extract(reading, database))
    except sqlite3.Error as error:
        raise UserError(
            f"{reading.path} is no whole extract of LMT's tables ({error}); extract it again"
        ) from None
