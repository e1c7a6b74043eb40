"""Filling in a template, and putting the frame around it."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from burstlab.base import units
from burstlab.base.project import PACKAGE
from burstlab.base.publish import replacing
from burstlab.pages.libraries import PLOTS, TABLES, packed

_USED_BY = {PLOTS: 'class="plot', TABLES: '<table class="sortable'}
"""A page carries a library only if it has such an element. Escaped text cannot hold one."""


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows, with None for what is missing."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _packed(document: object) -> str:
    return packed(json.dumps(document, separators=(",", ":"), allow_nan=False).encode())


def _with_code(text: str) -> Markup:
    """Show what is between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def environment() -> jinja2.Environment:
    """Templates are named from the package's folder, as in `pages/macros.html.j2`."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "capitalised": units.capitalised,
        "code": _with_code,
        "counted": units.counted,
        "minute": units.to_the_minute,
        "packed": _packed,
        "percent": units.percent,
        "rate": units.format_rate,
        "records": records,
        "seconds": units.format_seconds,
        "size": units.format_size,
    }
    templates.tests["filled"] = lambda section: bool(str(section).strip())
    return templates


def _joined(files: Sequence[str]) -> Markup:
    return Markup("\n".join((PACKAGE / name).read_text(encoding="utf-8") for name in files))


def render(
    template: str,
    title: str,
    /,
    *,
    synthetic: bool = False,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    **context: Any,
) -> str:
    """Return a whole page, with `template` as its body.

    `styles` and `scripts` are further files of the package. The scripts follow page.js in one
    module, which is the only script that the browser may run.
    """
    body = environment().get_template(template).render(context)
    script = _joined(["pages/page.js", *scripts])
    frame = environment().get_template("pages/frame.html.j2")
    return frame.render(
        title=title,
        synthetic=synthetic,
        body=Markup(body),
        style=_joined(["pages/page.css", *styles]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        libraries=[library for library, mark in _USED_BY.items() if mark in body],
    )


def write_page(path: Path, html: str) -> None:
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8")
