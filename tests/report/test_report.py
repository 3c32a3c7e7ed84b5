"""The page is whole in itself, and users' text stays text."""

import io
import json
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from fitted_run import CONSTANT_LEAVES
from PIL import Image
from staged import staged

from pbrl_tui.errors import InputError
from pbrl_tui.report import write_report
from pbrl_tui.store.edits import publish, save
from pbrl_tui.store.versions import Version


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        write_report(folder, folder / "report.html")
        self.feed((folder / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        given = dict(attributes)
        assert "href" not in given and given.get("src", "data:").startswith("data:")
        if tag == "img":
            self.pictures[given["alt"]] = b64decode(given["src"].partition(",")[2])

    def handle_data(self, data):
        self.text += data

    def words_in(self, picture):
        return "".join(ElementTree.fromstring(self.pictures[picture]).itertext())


def test_a_formula_has_its_terms_and_their_curves(fitted):
    page, term = Page(fitted.folder), fitted.versions.latest().rules.rules[-1].terms[0]
    assert {"Terms", term.text, "Return by term", "Pruning curve"} <= set(page.pictures)
    assert term.text in page.words_in("The tree") and f"The term {term.text} gave it" in page.text


@CONSTANT_LEAVES
def test_a_run_has_every_figure_and_its_names_stay_text(fitted):
    save(fitted, fitted.versions.latest().text + "# </pre><iframe src=x>\n")
    page = Page(fitted.folder)
    assert not page.tags & {"script", "iframe", "link"}
    for typed in ("<script>alert(1)</script>", "<b>[red]rater", "</pre><iframe src=x>", "has no environment"):
        assert typed in page.text
    assert set(page.pictures) >= {
        *("The tree", "The reward: y against x", "Feature importance", "Learning curve", "Return by rule"),
        *("Time in each rule", "Learnt against true return", "Labels against the truth"),
        *("Tree size", "Splits and merges", "Rule 1 over time"),
    }


def test_the_clip_moves(tmp_path):
    with staged(tmp_path / "run", pairs=1, horizon=6) as run:
        publish(run, Version(1, "reward r { otherwise -> 0 }", "learner"))
    clip = Image.open(io.BytesIO(Page(run.folder).pictures["Episode 0"]))
    assert clip.n_frames > 1


def test_a_sweep_shows_its_table_and_failures_and_dollars_are_not_mathematics(tmp_path):
    name = "$\\oops$ <i>"
    row = {"where": {"a": name}, "measure": "t.return", "n": 2, "mean": 5, "low": 4, "high": 6, "failed": 1}
    cell = {"where": {"a": name, "seed": "2"}, "folder": "x", "error": "It broke.", "measures": {}}
    results = {"format": 1, "script": "", "axes": ["a"], "table": [row], "headline": ["t.return"], "cells": [cell]}
    (tmp_path / "results.json").write_text(json.dumps(results | {"expectations": []}))
    page = Page(tmp_path)
    assert name in page.words_in("t.return")
    assert "4 to 6" in page.text and "It broke." in page.text and "i" not in page.tags


def test_a_report_replaces_no_other_kind_of_file(fitted):
    with pytest.raises(InputError, match="not an HTML file"):
        write_report(fitted.folder, fitted.folder / "reward.pbrl")
