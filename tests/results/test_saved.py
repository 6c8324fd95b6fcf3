"""A result that is read again is sound, or its damaged file is named. The fits are copies of one of gwsel 0.2.0."""

import hashlib
import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.pipeline.overview import save_overview
from gwsel.results.files import trait_prefixes
from gwsel.results.overview import Outcome
from gwsel.results.traits import is_run, list_traits, saved_fits, saved_outcomes
from gwsel.runtime.options.resources import BatchOptions

RELEASE = Path(__file__).parents[1] / "interfaces" / "api" / "saved" / "0.2.0"
READ = sorted(path.name[2:] for path in RELEASE.glob("m.*"))
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """m has no list of its files, and `listed` is the same fit with one."""
    folder = shutil.copytree(RELEASE, tmp_path_factory.mktemp("saved") / "copy")
    gwsel.load(folder / "m").save(folder / "listed")
    return folder


@pytest.fixture(autouse=True)
def copy(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


def edit(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


def edit_json(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content))


def without_last_line(data):
    return data[: data.rfind(b"\n", 0, -1) + 1]


def test_the_summary_has_the_digest_of_every_other_file():
    listed = json.loads(Path("listed.summary.json").read_text())["provenance"]["files"]
    assert {f"listed.{suffix}" for suffix in listed} == {path.name for path in Path().glob("listed.*")}
    for suffix in listed.keys() - {"summary.json"}:
        assert listed[suffix] == hashlib.sha256(Path(f"listed.{suffix}").read_bytes()).hexdigest()


@pytest.mark.parametrize("suffix", READ)
def test_any_damage_to_a_listed_file_is_named(suffix):
    whole = Path(path := f"listed.{suffix}").read_bytes()
    for damaged in (without_last_line(whole), b"", whole.replace(b"2", b"3", 1)):
        Path(path).write_bytes(damaged)
        with pytest.raises(InputError, match=path):
            gwsel.load("listed")


@pytest.mark.parametrize("suffix", [each for each in READ if each.endswith("tsv")])
def test_without_a_list_the_summary_still_shows_most_damage(suffix):
    lines = Path(path := f"m.{suffix}").read_bytes().splitlines(keepends=True)
    cases = [b"".join(lines)[:-3], lines[0], b"".join([lines[0].lower(), *lines[1:]])]
    # The summary does not count the rows of these two.
    if suffix not in ("cv.tsv", "loadings.tsv"):
        cases.append(b"".join(lines[: len(lines) // 2]))
    for damaged in cases:
        Path(path).write_bytes(damaged)
        with pytest.raises(InputError, match=path):
            gwsel.load("m")


@pytest.mark.parametrize(
    "change",
    [
        lambda summary: summary.pop("provenance"),
        lambda summary: summary.pop("tables"),
        lambda summary: summary["out_of_fold"].pop("metric"),
        lambda summary: summary["provenance"].pop("inputs"),
        lambda summary: summary.update(exclusions=None),
        lambda summary: summary.update(n_variants="many"),
    ],
)
def test_a_summary_that_lacks_something_is_named(change, capsys):
    edit_json("m.summary.json", change)
    for command in ("score --bfile cohort", "report"):
        assert main(f"{command} --model m --out o".split()) == 2
        assert "m.summary.json" in capsys.readouterr().err


def test_a_loaded_summary_is_a_dict_that_pickles():
    summary = pickle.loads(pickle.dumps(gwsel.load("listed"))).summary
    assert summary == json.loads(Path("listed.summary.json").read_text())
    with pytest.raises(KeyError):
        summary["loci"]["nothing"]


def test_a_model_may_be_passed_on_renamed_and_with_other_line_ends():
    whole = gwsel.load("listed")
    assert main(["report", "--model", "listed"]) == 0
    edit_json("listed.summary.json", lambda summary: summary["provenance"].update(command="", inputs={}))
    for suffix in set(READ) - {"oof.tsv", "pcs.tsv", "background.tsv", "plots.json", "path.npz"}:
        Path(f"other.{suffix}").write_bytes(Path(f"listed.{suffix}").read_bytes().replace(b"\n", b"\r\n"))
    other = gwsel.load("other")
    assert other.oof.empty and other.background is other.pcs is other.path is None
    for name in ("weights", "loadings", "loci", "credible"):
        pd.testing.assert_frame_equal(getattr(other, name), getattr(whole, name))
    assert main(["report", "--model", "other"]) == 0


def test_edited_weights_score_when_they_are_given_alone():
    edit("listed.weights.tsv", without_last_line)
    with pytest.raises(InputError, match=r"listed\.weights\.tsv"):
        gwsel.score("listed", "cohort")
    assert len(gwsel.score("listed.weights.tsv", "cohort").matches) == 9


def test_a_file_that_the_list_lacks_is_not_taken():
    replace(gwsel.load("m"), background=None, path=None).save("o")
    for suffix in ("background.tsv", "path.npz"):
        shutil.copy(f"m.{suffix}", f"o.{suffix}")
    assert gwsel.load("o").background is gwsel.load("o").path is None


def test_nothing_is_replaced_if_a_folder_is_in_the_way():
    Path("listed.pip.tsv").unlink()
    Path("listed.pip.tsv").mkdir()
    fit, before = gwsel.load("m"), Path("listed.weights.tsv").read_bytes()
    with pytest.raises(InputError, match=r"listed\.pip\.tsv"):
        replace(fit, weights=fit.weights[:1]).save("listed")
    assert Path("listed.weights.tsv").read_bytes() == before


def poisoned(value):
    """Every text in a JSON value becomes markup, and so does every key that is a phrase."""
    if isinstance(value, dict):
        return {MARKUP if " " in key else key: poisoned(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(poisoned, value))
    return MARKUP if isinstance(value, str) and value not in ("linear", "mean", "lead") else value


def test_all_text_of_a_strangers_model_stays_text():
    fit = gwsel.load("m")
    tables = {name: getattr(fit, name).map(poisoned) for name in ("loci", "members", "fixed", "credible")}
    tables["loci"]["NEAREST_GENE"], pcs = MARKUP, fit.pcs.rename(columns={"PC1": MARKUP})
    fit = replace(fit, summary=poisoned(fit.summary), plot_data=poisoned(fit.plot_data), pcs=pcs, **tables)
    fit.save_report("o")
    sizes = pd.Series([Sized(MARKUP)] * len(fit.credible), fit.credible.index, object)
    sized = replace(fit, credible=fit.credible.assign(SET_SIZE=sizes))
    for page in (Path("o.report.html").read_text(), fit._repr_html_(), sized._repr_html_()):
        assert "<img" not in page and "&lt;img" in page


class Sized(str):
    """Text where a number belongs, which gets as far as a number would."""

    def __format__(self, _):
        return str(self) if _ == "" else "1"


@pytest.mark.parametrize("key", ["manhattan", "qq", "regions", "paths", "deciles"])
def test_plot_data_of_the_wrong_shape_is_named(key, capsys):
    edit_json("m.plots.json", lambda plots: plots.update({key: MARKUP}))
    assert main(["report", "--model", "m"]) == 2
    assert "m.plots.json" in capsys.readouterr().err


def save_trait(trait, day, prefix=None):
    fit, date = gwsel.load(RELEASE.parent / "version1"), f"2030-01-{day:02}"
    provenance = fit.summary["provenance"] | {"date": date}
    replace(fit, summary=fit.summary | {"trait": trait, "provenance": provenance}).save(
        prefix or f"o.{trait}"
    )
    return Outcome(trait, f"o.{trait}", date)


def run(traits, day, among=None):
    list_traits("o", list(among or traits), [save_trait(trait, day) for trait in traits])


def test_a_prefix_stands_for_the_last_run_that_used_it():
    save_trait("a", 1, "o")
    run("ab", 2)
    assert is_run("o") and list(saved_fits("o")) == ["a", "b"]
    with pytest.raises(InputError, match="several traits"):
        gwsel.load("o")
    save_trait("b", 3, "o")
    assert not is_run("o") and list(saved_fits("o")) == ["b"]


def test_a_run_takes_no_trait_of_an_earlier_one(caplog):
    run("abcd", 1)
    run("ab", 2)
    run("a", 3, among="ac")
    save_trait("z", 1)
    assert list(saved_fits("o")) == ["a"] and "c is left out" in caplog.text
    assert [each.trait for each in saved_outcomes("o", unlisted=True)] == ["a", "z"]


def test_a_trait_counts_as_it_is_now_unless_that_is_older_than_its_run():
    save_trait("b", 1)
    list_traits("o", ["a", "b"], [save_trait("a", 2), Outcome("b", "o.b", "2030-01-02", "it is constant")])
    assert list(saved_fits("o")) == ["a"]
    save_trait("b", 3)
    assert list(saved_fits("o")) == ["a", "b"]
    save_trait("a", 1)
    with pytest.raises(InputError, match=r"o\.a\.summary\.json is older"):
        saved_fits("o")


def test_an_array_takes_no_job_of_one_with_other_parts_or_traits():
    def job(trait, day, batch, among):
        results = gwsel.FitResults()
        results.prefixes[trait] = save_trait(trait, day).prefix
        results[trait] = gwsel.load(f"o.{trait}")
        save_overview(results, "o", BatchOptions(batch), list(among))
        return list(saved_fits("o"))

    assert job("a", 1, "1/2", "ab") == ["a"] and job("b", 1, "2/2", "ab") == ["a", "b"]
    assert job("b", 2, "2/3", "abc") == ["b"]
    assert job("a", 3, "1/2", "az") == ["a"]


def test_a_run_may_be_renamed_and_its_list_must_be_whole():
    run("ab", 1)
    for path in Path().glob("o.*"):
        path.rename(f"p{path.name[1:]}")
    assert [fit.prefix for fit in saved_fits("p").values()] == ["p.a", "p.b"]
    edit_json("p.overview.json", lambda listed: listed["traits"].pop())
    with pytest.raises(InputError, match=r"p\.overview\.json"):
        saved_fits("p")


@settings(max_examples=150, derandomize=True, database=None)
@given(
    st.lists(
        st.text("aA _/12", max_size=5) | st.sampled_from(["é" * 200, "é" * 201]), min_size=2, max_size=12
    )
)
def test_each_trait_gets_a_prefix_of_its_own_that_fits_a_file_name(traits):
    prefixes = trait_prefixes("o", traits)
    assert len({prefix.lower() for prefix in prefixes}) == len(traits)
    assert all(
        "/" not in each and len(f".{each}.scan.credible.tsv.part".encode()) <= 255 for each in prefixes
    )


def test_only_names_that_collide_are_numbered():
    assert trait_prefixes("o", ["IL 6", "IL/6", "IL_6_1", "x"]) == [
        "o.IL_6_1_1",
        "o.IL_6_2",
        "o.IL_6_1",
        "o.x",
    ]


def test_every_fit_that_a_user_gets_has_a_second_look():
    quick = {"covar": "cohort.covar", "folds": 3, "n_lambda": 3, "pcs": 0, "threads": 1}
    results = gwsel.fit("cohort", "cohort.pheno", pheno_name="all", out="run", **quick)
    for fit in (results["quant"], pickle.loads(pickle.dumps(results))["quant"]):
        assert fit.reselect(at_size=0).reselect().weights.empty
    with pytest.raises(InputError, match="moved to another chip"):
        gwsel.transfer("m", "cohort.bim").reselect()
