"""Self-contained HTML pages."""

import base64
from typing import Any

import jinja2

_templates = jinja2.Environment(loader=jinja2.PackageLoader("drive_imitate.reporting"), autoescape=True)
_templates.filters["base64"] = lambda content: base64.b64encode(content).decode()


def render_page(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)
