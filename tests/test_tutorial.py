"""Run the code of docs/tutorial.md, and hold the page to what it prints and to what it claims."""

from tests.support.pages import blocks, roughly, words


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for _, code, shown in blocks("tutorial.md"):
        exec(compile(code, "tutorial.md", "exec"), names)
        assert words(capsys.readouterr().out) == words(shown, roughly), code
    assert names["leaky"].performance.R2[0] > 0.25 and names["honest"].performance.R2[0] < 0.005
    ridge = names["comparison"].pairs.set_index(["METHOD", "OTHER"]).loc["lasso", "ridge"]
    assert ridge.LOSS_DIFFERENCE < -2 * ridge.SE
    assert names["baseline"].performance.RANDOM_P[0] == 1 / 40
    assert {path.name for path in tmp_path.iterdir()} >= {
        "lasso.report.html",
        "study.assess.tsv",
        "study.final.weights.tsv",
    }
