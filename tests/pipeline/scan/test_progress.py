"""A scan with a model writes the same files however it is interrupted or divided."""

import itertools
import json
import os
from dataclasses import replace

import pytest

import gwsel
from gwsel.association.stream import Tester as Trait
from gwsel.pipeline import imputed
from gwsel.runtime import budget, state
from tests.support.cohorts import plink2


def scan(study, out, genotypes=None, **keywords):
    models = [study.folder / "fit", study.folder / "cox"]
    return gwsel.scan(genotypes or study.bgen, model=models, out=out / "o", **{"threads": 1} | keywords)


def files_of(folder):
    """The tables and the summaries."""
    tables = {path.name: path.read_bytes() for path in folder.glob("o.*.tsv")}
    summaries = {path.name: json.loads(path.read_text()) for path in folder.glob("o.*.summary.json")}
    return tables | {name: summary | {"provenance": None} for name, summary in summaries.items()}


def is_tidy(folder):
    return [path.name for path in folder.glob("o.scan.*")] == ["o.scan.overview.json"]


@pytest.fixture(scope="module")
def unbroken(study, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "_USUAL_PIECES", (32, 32))
        scan(study, folder := tmp_path_factory.mktemp("unbroken"))
    assert len(files_of(folder)) == 18
    return files_of(folder)


def interrupted(monkeypatch, owner, method, call, *arguments, **keywords):
    calls, real = itertools.count(1), getattr(owner, method)

    def failing(*given):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(state, "SECONDS_BETWEEN_COMMITS", 0)
        patch.setattr(owner, method, failing)
        scan(*arguments, **keywords)


@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [(Trait, "test", 23), (imputed, "peaks_among", 2), (gwsel.ScanResult, "save", 2)],
)
def test_an_interrupted_scan_resumes(study, unbroken, tmp_path, monkeypatch, owner, method, call):
    interrupted(monkeypatch, owner, method, call, study, tmp_path)
    assert [path.name for path in tmp_path.glob("o.scan.*")] == ["o.scan.checkpoint"]
    assert len(files_of(tmp_path)) == 6 * (method == "save")
    places, test = [], Trait.test
    monkeypatch.setattr(Trait, "test", lambda *given: places.extend(given[1].index) or test(*given))
    scan(study, tmp_path, threads=2)
    assert files_of(tmp_path) == unbroken and is_tidy(tmp_path)
    assert bool(places) == (method == "test")
    assert method != "test" or places[0] == (1 << 40) + 64


@pytest.mark.parametrize("change", ["rows are lost", "a file is touched", "a flag differs"])
def test_a_checkpoint_that_does_not_fit_is_ignored(study, unbroken, tmp_path, monkeypatch, change):
    interrupted(monkeypatch, Trait, "test", 10, study, tmp_path, mac=200 if "flag" in change else 10)
    if change == "rows are lost":
        os.truncate(next(tmp_path.glob("**/tests-1.rows")), 100)
    elif change == "a file is touched":
        (study.folder / "chr1.bgen").touch()
    assert not any("Resuming" in line for line in scan(study, tmp_path)["height"].log)
    assert files_of(tmp_path) == unbroken


@pytest.mark.parametrize("name", ["chr{1:4}", "all.bgen"])
def test_the_last_of_several_jobs_writes_the_whole(study, tmp_path, name):
    (whole := tmp_path / "whole").mkdir()
    scan(study, whole, study.folder / name)
    for part in (3, 1):
        assert scan(study, tmp_path, study.folder / name, batch=f"{part}/3") == {}
        assert not files_of(tmp_path)
    assert list(scan(study, tmp_path, study.folder / name, batch="2/3")) == ["height", "case", "time"]
    assert files_of(tmp_path) == files_of(whole) and is_tidy(tmp_path)


def test_a_region_is_whole_although_its_chromosome_is_in_two_files(study, tmp_path):
    calls, first = study.folder / "calls", ("--from", "rs0", "--to", "rs61")
    for number, span in enumerate([first, ("--from", "rs62", "--to", "rs149"), ("--not-chr", "1")], 1):
        plink2("--bfile", calls, *span, "--make-bed", "--out", tmp_path / f"part{number}")
    expected = gwsel.scan(calls, model=study.fits["height"]).credible
    for part in (1, 2, 3):
        result = scan(study, tmp_path, tmp_path / "part{1:3}", batch=f"{part}/3", pheno_name="height")
    assert result.credible.ID.tolist() == expected.ID.tolist()
    assert result.credible.PIP.tolist() == pytest.approx(expected.PIP.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("other", "what"), [({"batch": "2/2", "maf": 0.2}, "--maf"), ({"batch": "2/3"}, "number of parts")]
)
def test_parts_that_can_never_be_joined_say_so_and_are_kept(study, unbroken, tmp_path, other, what):
    scan(study, tmp_path, batch="1/2")
    with pytest.raises(gwsel.InputError, match=f"1-of-2, as they differ in the {what}"):
        scan(study, tmp_path, **other)
    scan(study, tmp_path, batch="2/2")
    assert files_of(tmp_path) == unbroken


def test_a_small_room_costs_weak_variants_first_and_never_a_part_of_a_set(study, tmp_path, monkeypatch):
    def with_room(n_variants):
        room = n_variants * (imputed._COPIES * len(study.order) + imputed._ROW)
        monkeypatch.setattr(imputed, "divide", lambda *given: replace(budget.divide(*given), room=room))
        return gwsel.scan(study.bgen, model=study.fits["height"])

    whole, thinned, starved = map(with_room, (1000, 40, 1))
    assert thinned.credible.ID.tolist() == whole.credible.ID.tolist() and len(whole.credible)
    assert starved.regions.LEAD_ID.tolist() == whole.regions.LEAD_ID.tolist()
    assert starved.credible.empty and any("need more --memory" in line for line in starved.log)
