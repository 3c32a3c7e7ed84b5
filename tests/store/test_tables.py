import csv
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.errors import InputError
from pbrl_tui.store.tables import csv_file
from pbrl_tui.store.tables.episodes import read_episodes, write_episodes
from pbrl_tui.store.tables.labels import read_labels, write_labels
from pbrl_tui.store.tables.writing import write_rows, writing

CLEAN = """\
episode,Joint 1 (rad),größe,next.größe,reward,terminated
7,0.25,1250.5,3.5,0.5,false
7,-1.125,3.5,4.75,1.5,true
3,0.75,2,7.25,-1,false
"""
LINES = CLEAN.splitlines(keepends=True)
EUROPEAN = re.sub(r"(?<=\d)\.", ",", CLEAN.replace(",", ";"))

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "decimal commas under a title": "Arm, day 2\n\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "big-endian UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "plurals": CLEAN.replace("episode", "episodes").replace("reward,terminated", "rewards,terminals"),
    "other spellings": CLEAN.replace("episode", "episodeId").replace("reward,terminated", "env_reward,is_terminal"),
    "no-break spaces": CLEAN.replace(" ", "\xa0").replace("\n7,0", "\n\u200b7\xa0,0"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.strip().replace(",", '","') + '"\n' for line in LINES),
    "empty rows": "\n  \n".join(LINES) + ",,,,,\n",
    "title": "Exported by robot,,,,,\n# day 2\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "pandas index": "".join(f"{i - 1 if i else ''},{line}" for i, line in enumerate(LINES)),
    "index saved twice": "".join(f"{i - 1 if i else ''},{i or 'Unnamed: 0'},{line}" for i, line in enumerate(LINES)),
    "named index": "".join(f"{i * 2 or 'index'},{line}" for i, line in enumerate(LINES)),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "ids as floats": CLEAN.replace("\n7,", "\n7.0,").replace("\n3,", "\n3.000e+00,"),
    "interleaved": "".join(LINES[i] for i in (0, 1, 3, 2)),
    "ordered by step": "".join(f"{step},{LINES[i]}" for step, i in (("step", 0), (5, 2), (1, 3), (4, 1))),
    "ending on every row": CLEAN.replace("0.5,false", "0.5,true"),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(recording):
    assert recording.features == Features(("grosse",), ("joint_1_rad",))
    assert (recording.names, recording.horizon) == (["7", "3"], 2)
    assert [(e.rows.tolist(), e.rewards.tolist(), e.terminated) for e in recording.episodes] == [
        ([[1250.5, 0.25, 3.5], [3.5, -1.125, 4.75]], [0.5, 1.5], True),
        ([[2, 0.75, 7.25]], [-1], False),
    ]


@pytest.mark.parametrize("form", SAME)
def test_a_table_as_people_save_it_reads_as_the_clean_one(saved, form):
    assert_clean(read_episodes(saved(SAME[form])))


def test_a_path_is_only_a_path(saved):
    saved("episode,x\n1,2\n", "a1.csv.gz")
    assert_clean(read_episodes(saved(gzip.compress(CLEAN.encode()), "a[1]*'.csv.gz")))


def test_a_column_of_words_is_left_out_with_a_notice(saved, caplog):
    assert_clean(read_episodes(saved("".join(f"{'wet' if i else 'floor'},{line}" for i, line in enumerate(LINES)))))
    assert "'floor' holds text" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode,x\n\n1,2\n\n1,\n", "line 5: x is empty"),
        ('episode,x\n"a\nb",2\n1,NaN\n', "line 4: x is 'NaN'"),
        ("episode,x\n1,2\n1,1e999\n", "line 3: x is '1e999'"),
        ("episode,x\n1,n/a\n1,2\n", "line 2: x is 'n/a'"),
        ("episode,x,y\n1,2,\n1,2,\n", "line 2: y is empty"),
        ("episode,x,y\n1,2,12%\n", "line 2: y is '12%'"),
        ('episode,x,y\n1,2,"[1, 2]"\n', "line 2: y is '[1, 2]'"),
        ("episode,x\n1,2\n,3\n", "line 3: episode is empty"),
        ("episode,x\n1,2\nnan,3\n", "line 3: episode is 'nan'"),
        ("episode,x,y\n1,2,3\n1,2\n", "line 3: The header has 3 cells and this row has 2"),
        ("episode,x\n1,2\n1,2,5\n", "line 3: The header has 2 cells and this row has 3"),
        ('episode,x\n1,2\n"1,2\n1,2\n', "line 3: A quote"),
        ('episode,x\n1,2\n1,"1,250"\n', "line 3: The comma in 1,250 may mark decimals or thousands"),
        ("episode;x\n1;0,5\n1;1.250\n", "line 2: 0,5 has a comma, but 1.250 on line 3"),
        ("episode,x\n1,2\n2,2\nTotal,4\n", "line 4: The 'Total' row"),
        ("episode,x\n1,2\n1,2\n1 Total,4\n2,2\n", "line 4: The '1 Total' row"),
        ("episode,step,x\n1,0,2\nTotal for episode 1,,2\n", "line 3: The 'Total for episode 1' row"),
        ("episode,x\n1,2\nSubtotal,2\n2,2\nSubtotal,2\n3,1\n", "line 3: The 'Subtotal' row"),
        ("episode,x\na,1\na,2\na,4\nSumme a,7\nb,3\nb,1\nb,1\nSumme b,5\n", "line 5: The 'Summe a' row"),
        ("episode,x\na,1\na,2\na,4\na,7\nb,3\nb,1\nb,1\nb,5\n", "line 5: The 'a' row"),
        ("episode;x\n1;950\n1;1.250\n", "line 3: The point in 1.250 may mark decimals or thousands"),
        ("episode\tx\n1\t950\n1\t1.250\n", "line 3: The point in 1.250 may mark decimals or thousands"),
        ("episode;x\n1;5\n1.000;6\n", "line 3: episode is 1.000, which may or may not be episode 1"),
        ("episode,step,x\n1,0,2\n1,0,3\n", "line 3: Episode 1 has step 0 twice"),
        ("episode,step,x\n1,0.5,2\n", "line 2: step is 0.5"),
        ("episode,x,terminated\n1,2,1\n1,2,0\n", "line 2: terminated is true, but the episode goes on to line 3"),
        ("episode,x,terminated\n1,2,2\n", "line 2: terminated is 2"),
        ("episode,x,horizon\n1,2,9\n2,2,8\n", "line 3: horizon must be the same"),
        ("episode,x (m),x [m]\n1,2,3\n", "line 1: The columns 'x (m)' and 'x [m]' would both be called x_m"),
        ("episode,x,next.y\n1,2,3\n", "line 1: There is a column next.y, but no y"),
        ("episode,,x\n1,2,3\n", "line 1: Column 2 has no name"),
        ("Log\nrun,x\n1,2\n", "line 2: There is no column episode"),
        ("episode,reward\n1,2\n", "No column holds a feature"),
        ("episode,x\n" + "1,2\n" * 99 + "\0001,2\n", "line 101: A NUL byte"),
        ("episode,x\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
    ],
)
def test_a_fault_in_the_episodes_is_named_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_episodes(saved(text))


def test_a_fault_far_into_a_table_keeps_its_line(saved):
    with pytest.raises(InputError, match="line 30002: x is 'oops'"):
        read_episodes(saved("episode,x\n" + "1,2\n" * 30_000 + "1,oops\n"))


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 50), ("MAX_CELLS", 12), ("MAX_COLUMNS", 5)])
def test_a_table_past_a_limit_is_refused(saved, monkeypatch, limit, value):
    monkeypatch.setattr(csv_file, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_episodes(saved(CLEAN))


def test_too_many_rows_are_refused_before_they_are_read(saved, monkeypatch):
    monkeypatch.setattr(csv_file, "MAX_CELLS", 20)
    with pytest.raises(InputError, match="over 10 rows"):
        read_episodes(saved('episode,x\n"never closed' + "1,2\n" * 200))


def test_reserved_names_and_the_reward_never_reach_a_learner(saved):
    steps = read_episodes(saved("episode,Step,Reward,truncated,when,ended,goalPos\n1,0,5,1,2,3,4\n")).steps()
    assert steps.features == ("obs_when", "obs_ended", "goalPos")


def test_bookkeeping_is_set_aside_unless_named_and_the_user_is_told(saved, caplog):
    header = "index,episode,x,rewards,reward_ctrl,return,done,Time (s),next.success,timeouts\n"
    path = saved(header + "5,a,1,-1,0.5,,0,0.1,0,0\n2,a,2,-2,0.5,-3,1,0.2,1,1\n")
    recording = read_episodes(path)
    (episode,) = recording.episodes
    assert (recording.features.columns, episode.rows.tolist()) == (("x",), [[1], [2]])
    assert (episode.rewards.tolist(), episode.terminated) == ([-1, -2], False)
    assert "'rewards' as reward, 'timeouts' as truncated" in caplog.text
    assert "bookkeeping: index, reward_ctrl, return, done, time_s, next.success." in caplog.text
    assert read_episodes(path, named=["time_s", "rewards"]).episodes[0].rows.tolist() == [[1, -1, 0.1], [2, -2, 0.2]]


def test_a_column_that_numbers_the_rows_is_set_aside_under_any_name(saved):
    rows = "".join(f"{i // 10},{i * 7 % 60},{i % 4}\n" for i in range(60))
    assert read_episodes(saved("episode,orig,row\n" + rows)).features.columns == ("row",)


@pytest.mark.parametrize(
    ("cells", "seeds"),
    [((2**64 - 1, 2**64 - 1, 0), [2**64 - 1, 0]), (("4.0", "", ""), [4, None]), ((1, 2, 3), [None, None])],
)
def test_seeds_are_read_exactly_and_are_no_feature(saved, cells, seeds):
    recording = read_episodes(saved("episode,seed,x\na,{},1\na,{},2\nb,{},3\n".format(*cells)))
    assert (recording.features.columns, [episode.seed for episode in recording.episodes]) == (("x",), seeds)


@pytest.mark.parametrize("text", ["episode,x\n1,950\n1,1.250\n", "episode;x;y\n1;950;0.5\n1;1.250;2\n"])
def test_a_point_marks_decimals_where_the_table_shows_it(saved, text):
    assert read_episodes(saved(text)).episodes[0].rows[:, 0].tolist() == [950, 1.25]


def test_episodes_that_only_sound_like_totals_are_read(saved):
    text = "episode,x\naverage,1\naverage,1\naverage,2\nmean policy 2,1\nb,0\nb,1\nb,0\nb,1\n"
    assert read_episodes(saved(text)).names == ["average", "mean policy 2", "b"]


@pytest.mark.parametrize("name", ["café", "año", "größe – 5 €"])
def test_a_first_accent_far_into_a_windows_file_is_read(saved, name):
    text = "episode,x\n" + f"1,{'0' * 99}\n" * 12_000 + f"{name},3\n"
    assert read_episodes(saved(text.encode("cp1252"))).names == ["1", name]


def test_an_id_with_escape_codes_is_read_as_it_stands(saved):
    assert read_episodes(saved("episode,x\né\x1b]2;a\x07,1\n")).names == ["é\x1b]2;a\x07"]


def test_a_no_break_space_makes_no_second_episode_or_rater(saved):
    recording = read_episodes(saved("episode,x\nrun 1,1\nrun\xa01,2\nrun\u202f2,3\n"))
    text = "left,right,preference,rater\nrun\xa01,run 2,left,rater\xa0A\n"
    assert recording.names == ["run 1", "run 2"]
    assert read_labels(saved(text, "labels.csv"), recording) == [Label(Clip(0), Clip(1), 1, "rater A")]


def test_clip_columns_are_found_under_other_names_and_the_rest_are_named(saved, caplog):
    text = "left,right,preference,startLeft,right offset,clip_length,seconds\n7,3,left,1,0,1,2\n"
    labels = read_labels(saved(text, "labels.csv"), read_episodes(saved(CLEAN)))
    assert labels == [Label(Clip(0, 1, 1), Clip(1, 0, 1), 1)]
    assert "not used: 'seconds'" in caplog.text


def test_numbers_that_oppose_the_reward_stop_until_the_heading_says_what_they_mean(saved, caplog):
    recording = read_episodes(saved(CLEAN))  # episode 7 has the more reward

    def read(heading, cells):
        text = f"left,right,{heading}\n" + "".join(f"7,3,{cell}\n" for cell in cells)
        return [label.preference for label in read_labels(saved(text, "labels.csv"), recording)]

    with pytest.raises(InputError, match=r"9 of 10 labels prefer the clip with less reward.*right_better.*left_better"):
        read("preference", [0] * 9 + [1])
    assert read("right_better", [0] * 9 + [0.75]) == [1] * 9 + [0.25]
    assert read("left_better", [0] * 9) == read("preference", ["right"] * 9) == [0] * 9
    assert read("preference", [0] * 6 + [1] * 4) == [0] * 6 + [1] * 4
    assert "1 means that left is better, and 0 that right is. The reward agrees with 4 of 10 labels." in caplog.text


def test_labels_given_against_the_reward_are_written_so_that_they_read_back(saved, tmp_path):
    recording, labels = read_episodes(saved(CLEAN)), [Label(Clip(0), Clip(1), 0.0)] * 9
    with writing(tmp_path / "labels.csv") as file:
        write_labels(file, labels, recording)
    assert read_labels(tmp_path / "labels.csv", recording) == labels


def test_the_tables_horizon_beats_the_callers_which_beats_the_longest_episode(saved):
    assert read_episodes(saved("episode,x,horizon\n1,2,9\n"), 5).horizon == 9
    assert read_episodes(saved("episode,x\n1,2\n"), 5).horizon == 5


@pytest.mark.parametrize(
    "text",
    [
        "left,right,preference\n7,3,1\n3,7,0.5\n7,3,0.3\n",
        "Labels of Monday\nRight; Left; Preference; Notes\n3; 7; LEFT; sure\n7; 3; tie;\n3,0; 7,0; 0,3;\n",
    ],
)
def test_labels_name_episodes_by_id(saved, text):
    labels = read_labels(saved(text, "labels.csv"), read_episodes(saved(CLEAN)))
    assert labels == [Label(Clip(0), Clip(1), 1), Label(Clip(1), Clip(0), 0.5), Label(Clip(0), Clip(1), 0.3)]


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        ("", "7,4,1", "line 2: right is '4', but no episode has that id"),
        ("", ",3,1", "line 2: left is empty"),
        ("", "7,3,", "line 2: preference is empty"),
        ("", "7,3,nan", "line 2: preference is 'nan'"),
        ("", "7,3,70", "line 2: preference is '70'"),
        ("", "7,3,yes", "line 2: preference is 'yes'"),
        (",start_a,start_b,steps", "7,3,1,0,0,1", "line 1: The column 'start_a' may say which part"),
        (",left_frames,right_frames", "7,3,1,0-1,0-0", "line 1: The column 'left_frames' may say which part"),
        (",l0,r0", "7,3,1,1,0", "line 1: The column 'l0' may say which part"),
        (",start,end", "7,3,1,0,1", "line 1: The column 'start' may say which part"),
        (",length", "7,3,1,2", "line 1: Clips need"),
        (",left_start,right_start,length", "7,3,1,0,1,1", "line 2: right_start is 1, but episode 3 has steps 0 to 0"),
        (",left_start,right_start,length", "7,3,1,0,0,", "line 2: length is empty"),
        (",left_start,right_start,length", "7,3,1,0,0,0", "line 2: length is 0"),
    ],
)
def test_a_fault_in_the_labels_is_named_with_its_line(saved, columns, row, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_labels(saved(f"left,right,preference{columns}\n{row}\n", "labels.csv"), read_episodes(saved(CLEAN)))


def test_text_stays_text_in_a_spreadsheet():
    file = io.StringIO()
    write_rows(file, ["=name"], [["=1+1"], ["@a"], [" +b"], ["-c"], ["a;=1"], ["-1"], [-1.5], [np.float64(0.1)]])
    assert file.getvalue().splitlines() == ["'=name", "'=1+1", "'@a", "' +b", "'-c", '"a;=1"', "-1", "-1.5", "0.1"]
    assert next(csv.reader(['"a;=1"'], delimiter=";")) == ["a;=1"]


WORDS = st.text("ab=+-@'\",;|\t\né ", min_size=1, max_size=6).map(str.strip).filter(bool)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(WORDS, min_size=2, max_size=2, unique=True), WORDS, st.lists(NUMBERS, min_size=9, max_size=9))
def test_what_we_write_reads_back_exactly(tmp_path_factory, names, rater, numbers):
    folder, rows = tmp_path_factory.getbasetemp(), np.reshape(numbers, (3, 3))
    recording = Recording(Features(("x",), ("a",)), 9, [Episode(rows[:2], True), Episode(rows[2:])], names)
    labels = [Label(Clip(0, 3, 4), Clip(1, 0, 4), 0.7, rater)]
    with writing(folder / "episodes.csv.gz") as file:
        write_episodes(file, recording)
    with writing(folder / "labels.csv") as file:
        write_labels(file, labels, recording)
    back = read_episodes(folder / "episodes.csv.gz")
    assert (back.features, back.horizon, back.names) == (recording.features, 9, names)
    assert [(e.rows.tobytes(), e.terminated) for e in back.episodes] == [
        (e.rows.tobytes(), e.terminated) for e in recording.episodes
    ]
    assert read_labels(folder / "labels.csv", back) == labels
