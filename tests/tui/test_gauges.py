"""Which features a clip shows in text, under what names, and how they are drawn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip
from pbrl_tui.tui.theme import FAINT, TEXT
from pbrl_tui.tui.widgets.gauges import Gauges, LiveGauges
from pbrl_tui.tui.widgets.plots import Plot
from pbrl_tui.tui.widgets.tracks import Track, bookkeeping, ranked, shortened

WAVE = np.sin(np.arange(40.0))


def text(caption):
    return "".join(words for words, _ in caption)


def pair(rules=None, **sides):
    """Each keyword is a feature, with its values in the left clip and in the right."""
    features = Features((), tuple(sides))
    rows = (np.column_stack([both[side] + 0 * WAVE for both in sides.values()]) for side in (0, 1))
    return [Track.of(Clip(0), Episode(each), features, rules) for each in rows]


def order(tracks, *arguments, **options):
    return [tracks[0].names[i] for i in ranked(tracks, *arguments, **options)]


def test_features_that_differ_come_first_and_constants_never():
    tracks = pair(
        fixed=(3, 3),
        goal=(1, 2),
        alike=(WAVE, -WAVE),
        wilder=(WAVE, 2 * WAVE),
        repeated=(WAVE + 1, 1.99 * WAVE + 1),
        higher=(WAVE / 1000, WAVE / 1000 + 0.01),
        rounding=(WAVE * 1e-16, 0),
    )
    assert order(tracks) == ["higher", "wilder", "alike", "repeated", "goal"]


def test_the_rules_features_come_before_all_others_with_the_derived_ones():
    rules = Rules.parse(
        "feature gap = abs(x - y)\nfeature ratio = x / fixed\n"
        "reward r {\n when fixed > 1 and ratio > 1 -> 1\n otherwise -> -gap\n}"
    )
    tracks = pair(rules, other=(WAVE, WAVE + 9), x=(WAVE, WAVE), y=(WAVE**2, WAVE**3), fixed=(0, 0))
    first, *inputs, last = order(tracks, rules)
    assert (first, set(inputs), last) == ("gap", {"x", "y"}, "other")
    assert tracks[0].values[:-1, tracks[0].names.index("gap")] == pytest.approx(abs(WAVE - WAVE**2))


def test_the_environments_reward_is_hidden_even_if_the_rules_use_it():
    rules = Rules.parse("reward r { otherwise -> info_reward_run }")
    tracks = pair(rules, info_reward_run=(WAVE, WAVE + 9), x=(WAVE, WAVE))
    assert order(tracks, rules, hidden=bookkeeping(tracks[0].names)) == ["x"]


def test_chosen_features_alone_have_gauges_and_lead_the_plots():
    tracks = pair(a=(WAVE, WAVE + 9), b=(WAVE, WAVE), c=(WAVE, WAVE))
    lines = Gauges(tracks, chosen=["c", "b"]).gauges(tracks[0], 0, 2, 38, TEXT, exact=True)
    assert [text(line).split() for line in lines] == [["c", "0"], ["b", "0"]]
    assert order(tracks, chosen=["c", "b"]) == ["c", "b", "a"]


def test_long_names_keep_what_tells_them_apart():
    names = ("achieved_goal_0", "achieved_goal_1", "desired_goal_0", "left_hip_angle_velocity", "x")
    assert shortened(names, 10) == ("ach_goal_0", "ach_goal_1", "des_goal_0", "l_hi_an_ve", "x")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab_01", min_size=1, max_size=14), unique=True, max_size=30), st.integers(4, 10))
def test_shortened_names_fit_and_stay_distinct(names, width):
    labels = shortened(tuple(names), width)
    assert len(set(labels)) == len(names)
    assert all(len(label) <= width for label in labels)


def test_a_plot_has_its_range_and_a_zero_line_and_loses_no_spike():
    values = np.full(1001, -2.0)
    values[500] = 6
    lines = Plot(values, 1000, -2, 6, 5, 30).lines(0, TEXT)
    assert [text(line)[:9].strip() for line in lines] == ["6", "", "", "0", "-2"]
    faint = ["".join(words for words, colour in line if colour == FAINT).strip() for line in lines]
    assert [bool(each) for each in faint] == [False, False, False, True, False]
    assert text(lines[0])[9:].strip()


def test_a_clip_that_ends_early_holds_its_last_state_and_says_so():
    features = Features(("x",), ("action",))
    short = Episode(np.array([[0, 1, 1], [1, 1, 2], [2, 1, 3.0]]), terminated=True)
    long = Episode(np.zeros((9, 3)))
    tracks = [Track.of(Clip(0, 1, 200), short, features), Track.of(Clip(1), long, features)]
    gauges = Gauges(tracks)
    assert tracks[0].values[:, 0].tolist() == [1, 2, 3]
    assert gauges.steps == 9
    assert text(gauges.timeline(tracks[0], 1, 38, TEXT, exact=True)).endswith("1/9")
    assert text(gauges.timeline(tracks[0], 7, 38, TEXT, exact=True)).endswith("ended at 2")
    assert text(gauges.gauges(tracks[0], 7, 1, 38, TEXT, exact=True)[0]).split() == ["x", "3", "action", "1"]
    assert Track.of(Clip(0, 50, 10), short, features).values.tolist() == [[3, 1]]


@pytest.mark.parametrize(("count", "rows"), [(1, 3), (9, 18), (40, 7)])
def test_every_feature_that_varies_is_plotted_on_some_page(count, rows):
    names = tuple(f"f{i}" for i in range(count))
    track = Track(0, 0, names, np.random.default_rng(0).normal(size=(30, count)), False)
    gauges = Gauges([track])
    pages = [gauges.plots(track, 5, rows, 38, TEXT, page) for page in range(gauges.pages(rows))]
    assert {len(page) for page in pages} == {rows}
    assert tuple(word for page in pages for line in page for word in text(line).split() if word in names) == names


def test_live_gauges_drop_a_constant_once_anything_has_varied():
    gauges = LiveGauges()
    assert text(gauges.lines([("fixed", 1), ("x", 2), ("reward", 0)], 1, 60, exact=True)[0]).split()[::2] == [
        "fixed",
        "x",
    ]
    assert text(gauges.lines([("fixed", 1), ("x", 3), ("reward", 1)], 1, 60, exact=True)[0]).split() == ["x", "3"]
