"""A plot that can draw itself."""

import os
from typing import Any

from gwsel.io.paths import user_path
from gwsel.results.report import pyplot, svg
from gwsel.results.report.marks import Plot


class Figure(Plot):
    """One plot. It shows itself in a notebook."""

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def svg(self) -> str:
        return svg.draw(self)

    _repr_svg_ = svg

    def matplotlib(self, ax: Any = None) -> Any:
        """Draw on the matplotlib axes `ax`, or on a new pyplot figure, and return the axes."""
        return pyplot.draw(self, pyplot.new_axes(self, shown=True) if ax is None else ax)

    def save(self, path: str | os.PathLike[str], dpi: int = 300) -> None:
        """Write a file of the kind that its ending names. All but .svg need matplotlib."""
        path = user_path(path)
        if path.suffix.lower() == ".svg":
            path.write_text(self.svg(), encoding="utf-8")
        else:
            pyplot.save(self, path, dpi)
