"""Draws figures with Matplotlib, as SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from textwrap import shorten

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from pbrl_dsl import printable
from pbrl_tui.data.arrays import Floats
from pbrl_tui.explain.figures import Bars, Figure, Heat, Plot
from pbrl_tui.explain.maps import RewardMap
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.tree import Branch, outline
from pbrl_tui.explain.words import percent

INK, FAINT, WARN = "#1f2328", "#afb8c1", "#d4a72c"
REWARDS = colormaps["RdBu"]
STYLE = {
    "text.parse_math": False,  # a user's $ is a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "pbrl",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "legend.frameon": False,
}


@contextmanager
def _drawing(file: io.BytesIO, width: float = 5.2, height: float = 3.3) -> Iterator[Axes]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in its own fonts
        canvas = Canvas((width, height))
        yield canvas.add_subplot()
        canvas.savefig(file, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None, "Creator": None})


def chart(figure: Figure) -> bytes:
    height = max(1.5, 0.35 * len(figure.names)) if isinstance(figure, Bars) else 3.3
    with _drawing(file := io.BytesIO(), height=height) as axes:
        axes.set_xlabel(printable(figure.x))
        match figure:
            case Plot():
                _plot(axes, figure)
            case Bars():
                _bars(axes, figure)
            case Heat():
                _heat(axes, figure)
    return file.getvalue()


def _plot(axes: Axes, plot: Plot) -> None:
    named = {}
    for i, each in enumerate(plot.series):
        colour = f"C{i if each.name else 0}"
        if each.marks == "dots":
            many = len(each.xs) > 50
            style = {"ms": 3, "alpha": 0.4, "rasterized": True} if many else {"ms": 5, "alpha": 0.8}
            (drawn,) = axes.plot(each.xs, each.ys, "o", color=colour, mew=0, **style)  # type: ignore[arg-type]
        else:
            (drawn,) = axes.plot(each.xs, each.ys, "o" if len(each.xs) == 1 else "-", color=colour)
        if each.spread is not None:
            axes.fill_between(each.xs, each.ys - each.spread, each.ys + each.spread, color=colour, alpha=0.15, lw=0)
        if each.name:
            named[drawn] = printable(each.name)
    if named:
        axes.legend(named.keys(), named.values(), loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    axes.set_ylabel(printable(plot.y))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _bars(axes: Axes, bars: Bars) -> None:
    axes.barh(range(len(bars.names)), bars.values, 0.6, color=[WARN if n in bars.flagged else "C0" for n in bars.names])
    for row, interval in enumerate(bars.ranges):
        if interval:
            axes.plot(interval, (row, row), "|-", color=INK)
    axes.set_yticks(range(len(bars.names)), map(printable, bars.names))
    axes.set_ylim(len(bars.names) - 0.5, -0.5)


def _heat(axes: Axes, heat: Heat) -> None:
    reach = float(np.abs(heat.values).max()) or 1.0
    colours, low = (REWARDS, -reach) if heat.signed else (colormaps["Blues"], 0.0)
    extent = (heat.span[0] - 0.5, heat.span[1] + 0.5, len(heat.values) + 0.5, 0.5)
    image = axes.imshow(heat.values, colours, vmin=low, vmax=reach, extent=extent, aspect="auto", interpolation="none")
    axes.figure.colorbar(image)
    axes.set_ylabel(heat.y)
    axes.yaxis.set_major_locator(MaxNLocator(14, integer=True, min_n_ticks=1))


def rectangles(drawn: RewardMap, paths: Sequence[tuple[Floats, Floats]]) -> bytes:
    left, right, bottom, top = drawn.extent
    height, width = drawn.values.shape
    with _drawing(file := io.BytesIO(), height=4) as axes:
        image = axes.imshow(drawn.values, REWARDS, extent=drawn.extent, aspect="auto", interpolation="none", alpha=0.8)
        axes.figure.colorbar(image, label="reward")
        for xs, ys in paths:
            axes.plot(xs, ys, color=INK, lw=0.7, alpha=0.6, rasterized=True)
        box = {"boxstyle": "round,pad=0.2", "fc": "white", "lw": 0, "alpha": 0.85}
        for rule, (row, column) in drawn.places().items():
            at = left + (column + 0.5) * (right - left) / width, top - (row + 0.5) * (top - bottom) / height
            axes.text(*at, str(rule + 1), ha="center", va="center", bbox=box)
        axes.set(xlim=(left, right), ylim=(bottom, top), xlabel=drawn.x, ylabel=drawn.y)
    return file.getvalue()


def tree(study: Study) -> bytes:
    """From the root on the left to a leaf for each rule. Distances are in characters across, and in leaves down."""
    means = [rule.mean or 0.0 for rule in study.rules]
    shade, rows = Normalize(min(means), max(means) + 1e-12), count()
    leaves = sum(branch.rule is not None for _, branch in outline(study.diagram))

    def reach(branch: Branch) -> int:
        return len(shorten(branch.test, 60)) + 4 + (max(map(reach, branch.branches)) if branch.rule is None else 0)

    edge = max(map(reach, study.diagram.branches))
    with _drawing(file := io.BytesIO(), (edge + 34) * 0.066, 0.3 * leaves) as axes:

        def place(branch: Branch, start: float, end: float) -> float:
            if branch.term is not None:
                term, row = study.terms[branch.term], float(next(rows))
                facts = ", ".join(
                    filter(None, (f"{percent(term.share)} of the variation" * bool(term.share), term.flag))
                )
                axes.text(edge + 6, row, shorten(term.text, 60) + f"  ({facts})" * bool(facts), va="center")
                return row
            if branch.rule is None:
                below = [place(each, end, end + len(shorten(each.test, 60)) + 4) for each in branch.branches]
                row = (min(below) + max(below)) / 2
                axes.plot((end, end), (min(below), max(below)), color=FAINT, lw=1)
            else:
                rule, row, end = study.rules[branch.rule], next(rows), edge
                facts = ", ".join(filter(None, (percent(rule.share), rule.flag)))
                axes.plot(end, row, "s", ms=11, color=REWARDS(shade(means[branch.rule])), mec=FAINT, clip_on=False)
                axes.text(end + 2.5, row, f"{rule.number}:  {rule.pays}  ({facts})", va="center")
                for each in branch.branches:
                    place(each, end, end)
            axes.plot((start, end), (row, row), color=FAINT, lw=1, zorder=0)
            if branch is not study.diagram:
                axes.text(start + 1, row - 0.08, shorten(branch.test, 60), va="bottom", fontsize=8.5)
            return row

        place(study.diagram, -2, 0)
        axes.set(xlim=(-2, edge + 32), ylim=(leaves - 0.5, -0.7), position=(0, 0, 1, 1))
        axes.set_axis_off()
    return file.getvalue()


def ancestry(study: Study) -> bytes:
    """Each version's rules in a column, ranked by reward, and joined to those whose steps they took over."""
    ranks, means = [], []
    for each in study.timeline:
        kinds = len(each.version.rules.rules) + 1
        mean = (np.bincount(each.fired + 1, each.reward, kinds) / np.bincount(each.fired + 1, None, kinds).clip(1))[1:]
        ranks.append(mean.argsort().argsort() - (len(mean) - 1) / 2)
        means.append(mean)
    with _drawing(file := io.BytesIO(), 11, 3.5) as axes:
        for column, (flows, _, _) in enumerate(study.lineages):
            major = (flows > 0.25 * flows.sum(axis=0)) | (flows > 0.25 * flows.sum(axis=1)[:, None])
            for old, new in np.argwhere(major):
                ends = ranks[column][old], ranks[column + 1][new]
                axes.plot((column, column + 1), ends, color=FAINT, lw=0.5 + 5 * flows[old, new], zorder=0)
        columns = np.repeat(range(len(ranks)), list(map(len, ranks)))
        dots = axes.scatter(columns, np.concatenate(ranks), 30, np.concatenate(means), cmap=REWARDS, edgecolors=FAINT)
        axes.figure.colorbar(dots, label="reward", pad=0.01)
        ticks = range(0, len(ranks), 1 + len(ranks) // 25)
        axes.set_xticks(ticks, [str(study.timeline[i].version.revision) for i in ticks])
        axes.set(xlabel="revision", yticks=[])
        axes.spines["left"].set_visible(False)
    return file.getvalue()
