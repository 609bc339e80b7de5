"""Place a chart on an SVG canvas."""

from __future__ import annotations

import math
from decimal import Decimal

import numpy as np

from lcpa.front.charts import Chart
from lcpa.front.features.thresholds import roundest


class Axis:
    """Round ticks from zero to past the greatest value, spread from one coordinate to another."""

    def __init__(self, values: list[np.ndarray], shares: bool, start: float, end: float) -> None:
        greatest = 1.0 if shares else max(float(np.concatenate(values).max(initial=0)), 1e-9)
        step = float(roundest(*(Decimal(greatest / parts) for parts in (7, 3, 5))))
        count = math.ceil(greatest / step - 1e-9)
        self.start, self.end, self._span = start, end, count * step
        self.ticks = [
            (self.at(k * step), f"{k * step:.0%}" if shares else f"{k * step:.6g}") for k in range(count + 1)
        ]

    def at(self, value: float) -> float:
        return round(float(self.start + (self.end - self.start) * max(value, 0) / self._span), 1)


class Drawing:
    """A chart, the size of its canvas and its two axes."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.width, self.height = (420, 340) if chart.shares else (420, 280)
        self.x = Axis([series.x for series in chart.series], chart.shares, 58, self.width - 20)
        self.y = Axis([series.y for series in chart.series], chart.shares, self.height - 44, 10)

    def points(self, x: np.ndarray, y: np.ndarray) -> str:
        """A polyline's coordinates."""
        return " ".join(f"{self.x.at(a)},{self.y.at(b)}" for a, b in zip(x, y, strict=True))
