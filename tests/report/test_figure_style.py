"""A user's own style and width: what is applied, what is refused, and what is never run."""

import json
import re

import matplotlib
import matplotlib.style
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.image import imread

from burstlab.base.errors import UserError
from burstlab.base.widths import check_width, inches_of
from burstlab.design.study import Study
from burstlab.packing.transfer import pack, unpack
from burstlab.plotting.canvas import colour
from burstlab.plotting.style import PALETTE, as_parameter, styled
from burstlab.plotting.style_file import CYCLE, checksum, colours_of
from burstlab.report import figure_style
from support.figures import legible_figures
from support.iostat import add, recording
from support.workflow import run_rules, set_analysis

STYLE = """\
# By somebody.
font.family : serif   # As the text.
axes.facecolor: "#ffeecc"
axes.prop_cycle: cycler('color', ['332288', '#0072B2']) + cycler('ls', ['-', '--'])
"""


def checked(folder, text, name="own.mplstyle"):
    (folder / "own.mplstyle").write_bytes(text if isinstance(text, bytes) else text.encode())
    figure_style.run(folder, folder / "looks.json", name)
    return json.loads((folder / "looks.json").read_text())


def test_the_style_and_the_width_reach_the_files_and_an_edit_redraws_them(tmp_path):
    add(study := tmp_path / "study", recording([100, 0, 0, 100]))
    (study / "own.mplstyle").write_text(STYLE)
    figures = {"style": "own.mplstyle", "width": "241pt", "titles": False, "dpi": 50}
    with legible_figures():
        run_rules(study, "figure-device_distribution", figures=figures)
    pdf = (study / "results/figures/device_distribution.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(240.1, abs=0.1)
    assert b"DejaVuSerif" in pdf and b"DejaVuSans" not in pdf
    pixels = imread(study / "results/figures/device_distribution.png").reshape(-1, 4)
    assert (abs(pixels * 255 - (0xFF, 0xEE, 0xCC, 0xFF)).max(axis=1) < 1).mean() > 0.1

    def recipes_after(edit):
        (study / "own.mplstyle").write_text(STYLE + edit)
        run_rules(study)
        return len(list(study.glob("work/recipes/figure-device_distribution.*")))

    assert (recipes_after("# Only a comment."), recipes_after("font.size: 9")) == (1, 2)


@pytest.mark.parametrize(
    "saved", [STYLE.replace("\n", "\r\n").encode("utf-8-sig"), STYLE.encode("utf-16")]
)
def test_a_style_as_windows_saves_it(tmp_path, saved):
    assert checked(tmp_path, saved) == checked(tmp_path, STYLE)


def test_no_two_series_get_one_colour_and_the_style_ends_with_its_figure(tmp_path):
    with styled(7, checked(tmp_path, STYLE)):
        colours = [to_hex(colour(number)) for number in range(len(PALETTE))]
    assert colours[:2] == ["#332288", "#0072b2"]
    assert len(set(colours)) == len(PALETTE)
    assert to_hex(colour(0)) == PALETTE[0].lower()


def test_each_of_matplotlibs_own_styles_is_read_as_matplotlib_reads_it(tmp_path):
    assert "ggplot" in matplotlib.style.available
    for name in matplotlib.style.available:
        looks, theirs = checked(tmp_path, "", name), matplotlib.style.library[name]
        assert {key for key in theirs if key.startswith(("font.", "grid."))} <= looks.keys()
        for key in looks.keys() - {CYCLE}:
            assert as_parameter(key, looks[key]) == theirs[key], (name, key)


def test_what_could_run_code_or_spoil_the_files_is_left_out(tmp_path, capfd):
    lines = ["text.usetex: True", "backend: module://mine", "figure.hooks: mine:hook"]
    lines += ["pdf.fonttype: 3", "savefig.bbox: tight", "font.size: 9"]
    assert checked(tmp_path, "\n".join(lines)) == {"font.size": "9"}
    assert "and not text.usetex, backend, figure.hooks" in capfd.readouterr().out
    with matplotlib.rc_context({"text.usetex": True}), styled(7, {}):
        assert not matplotlib.rcParams["text.usetex"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "\nfont.sise: 9",
            "line 2: matplotlib has no setting `font.sise`; did you mean `font.size`",
        ),
        ("font.size = 9", "line 1: expected a line such as"),
        ("font.size: large print", "line 1: `font.size`: "),
        ("xtick.labelsize: 1e6", "should be from 3 to 36 points"),
        ("font.size: nan", "should be from 3 to 36 points"),
        ("axes.facecolor: #ffeecc", "write a colour without it"),
        ("axes.prop_cycle: cycler('color', ['reddish'])", "line 1: `axes.prop_cycle`: "),
        ("axes.prop_cycle: cycler('color', [open('made', 'w')])", "write it as cycler"),
        ("font.family: No Such Font", "finds no font No Such Font"),
        ("\x89PNG\0", "zero byte"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, monkeypatch, text, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=re.escape(words)):
        checked(tmp_path, text)
    assert [path.name for path in tmp_path.iterdir()] == ["own.mplstyle"]


@pytest.mark.parametrize("name", ["gone.mplstyle", ".", "~nobody-at-all/x", "os.path", "a" * 300])
def test_a_missing_style_is_an_error_only_for_the_figures(tmp_path, name):
    assert checksum(tmp_path, name) == ""
    with pytest.raises(UserError, match="there is no file"):
        checked(tmp_path, "", name)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*"()[],+*=1", "cycler", "color", "'color'", "'r'"])).map("".join))
def test_any_cycle_gives_colours_or_a_message(cycle):
    try:
        assert all(isinstance(each, str) for each in colours_of(f"cycler({cycle})"))
    except ValueError as error:
        assert "write it as" in str(error)


def test_a_pack_has_what_is_applied_and_no_comment(tmp_path):
    add(study := tmp_path / "study", recording([100]))
    (tmp_path / "own.mplstyle").write_text(f"{STYLE}text.latex.preamble: somebody\n")
    set_analysis(study, figures={"style": "../own.mplstyle"})
    pack(Study.open(study), tmp_path / "study.tar.gz")
    unpack(tmp_path / "study.tar.gz", copy := tmp_path / "elsewhere/copy")
    name = Study.open(copy).config.analysis.figures.style
    assert "somebody" not in (copy / name).read_text().lower()
    assert checked(copy, "", name) == checked(tmp_path, STYLE)


def test_widths():
    widths = ("double", "single", "88.9mm", "8.89 cm", "3.5in")
    assert list(map(inches_of, widths)) == pytest.approx([7, 3.33, 3.5, 3.5, 3.5])
    for width, words in (("3.5", "such as 89mm"), ("89in", "from 3in"), ("1e9mm", "such as")):
        with pytest.raises(ValueError, match=words):
            check_width(width)
