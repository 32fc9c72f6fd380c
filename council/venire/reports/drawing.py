"""Puts a plot inside a page."""

import io
from base64 import b64encode

from matplotlib.figure import Figure


def data_url(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
