"""What `Result.explore` returns. `bsp.plotting` makes it."""

import html
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Page:
    html: str
    caption: str

    def __repr__(self) -> str:
        return f"<Page of {self.caption}>"

    def _repr_html_(self) -> str:
        """The frame keeps the page's scripts and styles apart from the notebook's."""
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 600px; border: 1px solid #d5d9de"'
        return f'<iframe title="{self.caption}" {frame} srcdoc="{html.escape(self.html)}"></iframe>'
