"""Fits and scans on real Dask workers, against local runs."""

import json
import os
import pickle
import socket
import threading
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import dask.config
import numpy as np
import pandas as pd
import psutil
import pytest
from filelock import FileLock

import gwsel
from gwsel.association import mixed
from gwsel.genotypes.cluster import remote
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.cluster.holding import Holding, Origin, sweep_rows, use_rows
from gwsel.genotypes.segments import FileSegment
from gwsel.kernels.encoding import Encoding
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline import dealt
from gwsel.runtime import allocation
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.resources import Resources, granted, using
from gwsel.selection import method as tuned
from tests.support import cohorts
from tests.support.clusters import dask_cluster, listening, wait_until
from tests.support.cohorts import write_bed
from tests.support.oracle import assert_same_model, imputed, linked_copies, result_violation, trait_of

distributed = pytest.importorskip("distributed")

N, P = 400, 1500
COPIES = linked_copies(N, P)
Y = trait_of(COPIES, causal=20)
FLAGS = {"folds": 3, "mac": 1}
pytestmark = pytest.mark.usefixtures("shared_passes")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("cohort") / "a", COPIES, pheno=Y.astype(str))


@pytest.fixture(scope="module")
def local(prefix):
    return gwsel.fit(prefix, **FLAGS)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The second worker has no room for genotypes, and asks for all the cores."""
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker("--nthreads", "1", "--memory-limit", "2GiB")
        cluster.add_worker("--nthreads", "512", "--memory-limit", "530MiB")
        with distributed.Client(scheduler_file=str(cluster.file), set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=120)
            yield cluster


@pytest.fixture
def told(monkeypatch):
    """The lines that the remote sweep logs."""
    lines = []
    monkeypatch.setattr(remote.log, "handle", lambda record: lines.append(record.getMessage()))
    return lines


def matrix_on(resources, prefix, monkeypatch):
    monkeypatch.setattr(cohorts, "RESOURCES", resources)
    return cohorts.load(prefix, mac=1).matrix


@contextmanager
def on(scheduler):
    options = ResourceOptions(scheduler=scheduler)
    with using(Resources.allotted(options)), connected(options):
        yield granted()


def test_two_workers_give_the_local_model_and_share_the_cores(cluster, prefix, local, told):
    before = listening(psutil.Process())
    result = gwsel.fit(prefix, scheduler=cluster.client, **FLAGS)
    assert_same_model(result, local)
    workers = [line.split() for line in told if line.startswith("Worker")]
    assert len(workers) == 2
    assert sum(int(words[2]) for words in workers) <= allocation.cores()
    assert sorted(words[4] == "0" for words in workers) == [False, True]
    assert listening(psutil.Process()) == before
    assert cluster.client.status == "running"
    wait_until(lambda: not any(cluster.client.has_what().values()))


def test_only_vectors_travel_and_the_client_reads_no_row_for_a_pass(cluster, prefix, monkeypatch):
    monkeypatch.setattr(FileSegment, "read", lambda *_: pytest.fail("the client read genotypes"))
    vectors, centred = np.random.default_rng(0).normal(size=(4, N)), imputed(COPIES) - np.nanmean(COPIES, 0)
    order = np.random.default_rng(1).permutation(P)[:700]
    with on(cluster.file) as resources:
        matrix = matrix_on(resources, prefix, monkeypatch)
        resources.work.clear()
        np.testing.assert_allclose(matrix.tdot(vectors, dtype=np.float64), vectors @ centred, atol=1e-9)
        # The vectors once for each worker, an index and a mean for each variant, and their wrapping.
        assert vectors.nbytes < resources.work["bytes sent"] < 2 * vectors.nbytes + 12 * P + 2000
        assert 4 * 8 * P < resources.work["bytes received"] < 4 * 8 * P + 2000
        some, weights = matrix.take(order), vectors[:, :1] * np.arange(700)
        np.testing.assert_allclose(
            some.tdot(vectors, dtype=np.float64), vectors @ centred[:, order], atol=1e-9
        )
        np.testing.assert_allclose(some.dot(weights, np.float64), weights @ centred[:, order].T, atol=1e-7)
        assert not some.dot(0 * weights).any()


def test_a_worker_keeps_what_fits_and_reads_the_rest_again(prefix, monkeypatch):
    segment = FileSegment.open(prefix.with_suffix(".bed"), 3, P, N // 4)
    holding, read, counts = (
        Holding(Encoding.CALLS, N, (Origin.of(segment),), 200 * N // 4),
        FileSegment.read,
        [],
    )
    monkeypatch.setattr(FileSegment, "read", lambda s, at, out: counts.append(len(out)) or read(s, at, out))
    request = pickle.dumps((1, [(np.arange(500, 1000), np.zeros_like, (), False)]))
    for expected in (500, 300, 300):
        counts.clear()
        sweep_rows(holding, request)
        assert sum(counts) == expected
    assert len(pickle.dumps(holding)) < 1000


@pytest.mark.parametrize("change", [{"stamp": (1, 2)}, {"path": cohorts.SHARED_DATA / "absent.bed"}])
def test_a_worker_without_the_same_file_says_so(cluster, prefix, monkeypatch, change):
    of = Origin.of
    monkeypatch.setattr(Origin, "of", lambda segment: replace(of(segment), **change))
    with pytest.raises(gwsel.InputError, match="every worker must have this file"):
        gwsel.fit(prefix, scheduler=cluster.client)


def test_decoded_genotypes_are_sent_to_the_workers(cluster, told):
    result = gwsel.fit(COPIES, Y, scheduler=cluster.client, **FLAGS)
    assert result_violation(result, COPIES, Y) < 1e-3
    assert any(line.startswith("Worker") for line in told)


def test_scan(cluster, prefix, told):
    tables = gwsel.scan(prefix, scheduler=cluster.file).table, gwsel.scan(prefix).table
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)
    assert told


TRAITS = pd.DataFrame(
    {
        "a": np.where(np.arange(N) < 50, np.nan, Y),
        "b": trait_of(COPIES, "binomial", seed=1),
        "flat": 1.0,
        "c": -Y,
    },
    [f"i{i}" for i in range(N)],
)


@pytest.mark.parametrize("out", [None, "o"])
def test_whole_traits_go_to_the_workers_that_have_room(cluster, prefix, told, monkeypatch, tmp_path, out):
    monkeypatch.chdir(tmp_path)
    here, address = (
        gwsel.fit(prefix, TRAITS, pheno_name="all", **FLAGS),
        json.loads(cluster.file.read_text())["address"],
    )
    monkeypatch.setattr(tuned.Method, "follow", lambda _: pytest.fail("a trait was fitted here"))
    there = gwsel.fit(os.path.relpath(prefix), TRAITS, pheno_name="all", scheduler=address, out=out, **FLAGS)
    assert list(there) == ["a", "b", "c"]
    assert str(there.failures["flat"]) == str(here.failures["flat"])
    for name in there:
        assert_same_model(there[name], here[name])
        assert any(line.startswith(f"Trait {name}") for line in there[name].log)
    assert sum("takes no whole traits" in line for line in told) <= 1
    assert not list(tmp_path.glob(".*"))
    assert (tmp_path / "o.overview.html").exists() == bool(out)
    wait_until(lambda: not any(cluster.client.has_what().values()))


def test_workers_that_cannot_see_the_output_folder_share_the_passes(
    cluster, prefix, told, monkeypatch, tmp_path
):
    monkeypatch.setattr(dealt, "_sign_in", lambda folder: nullcontext(folder / "absent"))
    there, here = (
        gwsel.fit(prefix, TRAITS, pheno_name=["a", "b"], **FLAGS, **more)
        for more in ({"scheduler": cluster.file, "out": tmp_path / "o"}, {})
    )
    assert any("does not see" in line for line in told)
    assert any("MiB for genotypes" in line for line in told)
    for name in here:
        assert_same_model(there[name], here[name])


def test_a_worker_replaces_no_input_and_waits_for_a_lock(cluster, prefix, tmp_path):
    covariates = pd.DataFrame({"IID": TRAITS.index, "age": np.arange(N) % 7})
    covariates.to_csv(path := tmp_path / "o.a.pcs.tsv", sep="\t", index=False)
    before, lock = path.read_bytes(), FileLock(tmp_path / "o.b.lock", thread_local=False)
    lock.acquire()
    threading.Timer(3, lock.release).start()
    keywords = {"covar": path, "pcs": 2, "out": tmp_path / "o", "scheduler": cluster.file}
    results = gwsel.fit(prefix, TRAITS, pheno_name=["b", "a"], **keywords, **FLAGS)
    assert list(results) == ["b"]
    assert "is an input" in str(results.failures["a"])
    assert path.read_bytes() == before


def test_options_that_cannot_travel_leave_the_passes_to_the_workers(cluster, prefix):
    ids = dict.fromkeys(gwsel.read_genotypes(prefix).variants.ID[:300]).keys()
    results = gwsel.fit(prefix, TRAITS, pheno_name=["b", "c"], extract=ids, scheduler=cluster.file, **FLAGS)
    assert [each.summary["n_variants"] for each in results.values()] == [300, 300]


def test_the_trait_of_a_worker_that_is_killed_goes_to_another(cluster, prefix, told, monkeypatch):
    victim = cluster.add_worker("--nthreads", "1")
    cluster.client.wait_for_workers(3, timeout=120)
    submit, port = remote.RemoteSweep._submit, {each.port for each in listening(psutil.Process(victim.pid))}

    def submit_and_kill(self, address, function, *rest):
        for known, capacity in self._capacities.items():
            self._capacities[known] = replace(capacity, threads=1, allotted_cores=3)
        if function is dealt._Desk.run and int(address.rpartition(":")[2]) in port:
            victim.kill()
        future = submit(self, address, function, *rest)
        if function is dealt._Desk.objection:
            # The victim is slow to start, and must still find a trait.
            future.result()
        return future

    monkeypatch.setattr(remote.RemoteSweep, "_submit", submit_and_kill)
    there = gwsel.fit(prefix, TRAITS, pheno_name="all", scheduler=cluster.file, **FLAGS)
    assert any("is gone" in line for line in told)
    assert list(there) == ["a", "b", "c"]


def test_a_worker_that_is_killed_costs_only_time(cluster, prefix, local, told, monkeypatch):
    victim = cluster.add_worker("--nthreads", "1")
    cluster.client.wait_for_workers(3, timeout=120)
    ask, asked = remote.RemoteSweep._ask, []
    port = {address.port for address in listening(psutil.Process(victim.pid))}

    def ask_and_kill(self, address, *rest):
        # All three get rows, however few cores there are; the victim dies holding its sixth task.
        for known, capacity in self._capacities.items():
            self._capacities[known] = replace(capacity, threads=1, allotted_cores=3)
        asked.append(int(address.rpartition(":")[2]) in port)
        if not (asked[-1] and sum(asked) == 6):
            return ask(self, address, *rest)
        psutil.Process(victim.pid).suspend()
        future = ask(self, address, *rest)
        wait_until(lambda: cluster.client.processing()[address])
        victim.kill()
        return future

    monkeypatch.setattr(remote.RemoteSweep, "_ask", ask_and_kill)
    result = gwsel.fit(prefix, scheduler=cluster.file, **FLAGS)
    assert any("is gone" in line for line in told)
    assert_same_model(result, local)


@pytest.fixture(scope="module")
def equals(tmp_path_factory):
    """Two workers of one thread that can each hold the genotypes."""
    if allocation.cores() < 2:
        pytest.skip("the workers would share one core")
    with dask_cluster(tmp_path_factory.mktemp("equals")) as cluster:
        cluster.workers = [cluster.add_worker("--nthreads", "1", "--memory-limit", "2GiB") for _ in range(2)]
        with distributed.Client(scheduler_file=str(cluster.file), set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=120)
            yield cluster


@pytest.fixture
def moved_here(monkeypatch):
    """The number of paths in each move that this process makes itself."""
    counts, advance = [], PathSolver.advance
    monkeypatch.setattr(PathSolver, "advance", lambda *given: counts.append(len(given[1])) or advance(*given))
    return counts


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pheno": trait_of(COPIES, "binomial", seed=1), "l1_ratio": [0.5, 1]},
        {"penalty_factors": np.arange(P) != 7},
        # Its own grid would follow from a first stage that is exact only to the solver's tolerance.
        {"method": "adaptive", "lambdas": np.geomspace(0.1, 0.002, 20)},
        {"penalty": "group", "groups": np.arange(P) // 5},
    ],
)
def test_whole_folds_go_to_workers_that_hold_the_genotypes(equals, prefix, moved_here, options):
    # An array is sent to the workers, and they read a file themselves.
    genotypes, options = (COPIES if options else prefix), FLAGS | ({"pheno": Y} | options if options else {})
    there = gwsel.fit(genotypes, scheduler=equals.client, threads=1, **options)
    assert not moved_here
    assert any("go to 2 workers" in line for line in there.log)
    assert_same_model(there, gwsel.fit(genotypes, **options))
    assert there.summary["work"]["iterations"] > 100
    if "penalty_factors" in options:
        assert result_violation(there, COPIES, Y, factors=options["penalty_factors"]) < 1e-3
    wait_until(lambda: not any(equals.client.has_what().values()))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_chromosomes_that_are_far_apart_are_tested_in_one_sweep(equals, tmp_path, monkeypatch, family):
    chromosomes, pheno = 1 + np.arange(P) * 5 // P, trait_of(COPIES, family, causal=20).astype(str)
    prefix = write_bed(tmp_path / "a", COPIES, pheno=pheno, chromosome=chromosomes.astype(str))
    call, together = remote.RemoteSweep.__call__, set()

    def note_and_call(self, passes):
        together.add(tuple(int(chromosomes[each.rows.index[0]]) for each in passes if len(each.rows)))
        return call(self, passes)

    def sample_once(*given):
        # A cluster rounds for any CPU, which can lead the sampler to other draws than this CPU's rounding does.
        if not drawn:
            drawn.append(sample(*given))
        return drawn[0]

    sample, drawn = mixed.posterior_means, []
    monkeypatch.setattr(mixed, "posterior_means", sample_once)
    monkeypatch.setattr(remote.RemoteSweep, "__call__", note_and_call)
    there, here = (gwsel.scan(prefix, threads=2, **more).table for more in ({"scheduler": equals.client}, {}))
    assert any(len(own) == 2 and abs(own[0] - own[1]) >= 2 for own in together)
    np.testing.assert_allclose(there.NEG_LOG10_P, here.NEG_LOG10_P, atol=0.01)


def test_folds_may_be_spilled_and_an_interrupted_run_leaves_nothing_behind(
    equals, prefix, local, monkeypatch
):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()

    consult = remote.RemoteSweep.consult
    monkeypatch.setattr(
        remote.RemoteSweep, "consult", lambda *given: equals.client.run(spill) and consult(*given)
    )
    assert_same_model(gwsel.fit(prefix, scheduler=equals.client, threads=1, **FLAGS), local)
    monkeypatch.setattr(remote.RemoteSweep, "consult", lambda *given: consult(*given) and 1 / 0)
    with pytest.raises(ZeroDivisionError) as kept:
        gwsel.fit(prefix, scheduler=equals.client, threads=1, **FLAGS)
    wait_until(lambda: not any(equals.client.has_what().values()))
    assert kept.traceback


def test_a_worker_holds_only_the_rows_of_its_folds(prefix):
    segment = FileSegment.open(prefix.with_suffix(".bed"), 3, P, N // 4)
    holding = Holding(Encoding.CALLS, N, (Origin.of(segment),), 200 * N // 4)

    def kept(store, question):
        return store.is_resident, np.flatnonzero(~store.is_absent(np.arange(P))).tolist(), question

    kept.rows = np.arange(700, 800)
    answer, _ = pickle.loads(use_rows(holding, pickle.dumps((1, "why")), kept))
    assert answer == (True, kept.rows.tolist(), "why")
    assert not holding.store.is_resident


def test_folds_stay_here_for_want_of_room_or_threads_and_under_a_curved_penalty(cluster, equals, prefix):
    for own, threads, penalty in ((cluster, 1, "lasso"), (equals, 2, "lasso"), (equals, 1, "mcp")):
        result = gwsel.fit(prefix, scheduler=own.client, threads=threads, penalty=penalty, **FLAGS)
        assert not any("fits go to" in line for line in result.log)


def test_the_folds_of_a_worker_that_is_killed_go_on_here(equals, prefix, local, moved_here, monkeypatch):
    consult, calls = remote.RemoteSweep.consult, []

    def kill_and_consult(self, *given):
        calls.append(given)
        if len(calls) == 5:
            equals.workers[0].kill()
        return consult(self, *given)

    monkeypatch.setattr(remote.RemoteSweep, "consult", kill_and_consult)
    result = gwsel.fit(prefix, scheduler=equals.client, threads=1, **FLAGS)
    equals.workers[0] = equals.add_worker("--nthreads", "1", "--memory-limit", "2GiB")
    equals.client.wait_for_workers(2, timeout=120)
    assert moved_here[:2] == [2, 4]
    assert_same_model(result, local)


def test_without_workers_passes_run_here_and_a_lost_scheduler_is_an_error(
    prefix, local, told, tmp_path, monkeypatch
):
    monkeypatch.setattr(remote, "PATIENCE", 0.1)
    with dask_cluster(tmp_path) as empty, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        result = gwsel.fit(prefix, scheduler=empty.file, **FLAGS)
        assert sum("has no worker" in line for line in told) == 1
        assert_same_model(result, local)
        monkeypatch.setattr(tuned, "save_step", lambda *_: empty.processes[0].kill())
        with pytest.raises(ConnectionError, match="scheduler is gone"):
            gwsel.fit(prefix, scheduler=empty.file, out=tmp_path / "out", **FLAGS)


@pytest.mark.parametrize("seed", range(5))
def test_dealing_is_in_proportion_and_moves_only_the_rows_of_a_lost_owner(seed):
    rng = np.random.default_rng(seed)
    rows, owners = np.flatnonzero(rng.random(1000) < 0.7), np.full(1000, -1)
    weights = dict(enumerate(rng.integers(1, 9, 5)))
    remote.deal(owners, rows, weights)
    before = owners.copy()
    del weights[seed]
    remote.deal(owners, rows, weights)
    assert set(before[before != owners]) == {seed}
    assert (owners >= 0).sum() == len(rows)
    for owner, weight in weights.items():
        assert abs((owners == owner).sum() - len(rows) * weight / sum(weights.values())) <= 1


def test_a_cluster_that_cannot_be_joined_is_bad_input(prefix, tmp_path):
    (text := tmp_path / "notes.txt").write_text("hello")
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        place = "{}:{}".format(*silent.getsockname())
        tls = {"tls_ca_file": text, "tls_cert": text}
        for keywords, message in [
            ({"scheduler": f"tcp://{place}"}, "cannot join"),
            ({"scheduler": f"tls://{place}"}, "needs --tls-ca-file"),
            ({"scheduler": f"tls://{place}", **tls}, "cannot join"),
            ({"scheduler": f"tls://{place}", **tls, "tls_key": tmp_path / "none"}, "cannot read .*--tls-key"),
            ({"scheduler": f"tcp://{place}", **tls}, "is not secured"),
            ({"scheduler": tmp_path / "none.json"}, "No such file"),
            ({"scheduler": text}, "not a file written by dask scheduler"),
            ({"scheduler": 8786}, "must be an address"),
            (tls, "needs all of --scheduler"),
        ]:
            with pytest.raises(gwsel.InputError, match=message):
                gwsel.fit(prefix, **keywords)
