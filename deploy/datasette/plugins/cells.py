"""A Datasette plugin: it links a finding's id to its explanation, and spells out what a browser would hide."""

from urllib.parse import urlencode

from datasette import hookimpl
from markupsafe import Markup

from tokfuzz.model.text import printable


@hookimpl
def render_cell(value, column, database, datasette):
    if not isinstance(value, str):
        return None
    shown = printable(value)
    if column in ("id", "finding"):
        url = f"{datasette.urls.query(database, 'explain')}?{urlencode({'id': shown})}"
        return Markup('<a href="{}">{}</a>').format(url, shown)
    return shown if shown != value else None
