"""What keeping the path costs a fit, and what a second look costs beside a fit.

reselect.py FLAG ...    # the flags of gwsel fit, without --out
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import measure

LOOKS = {"same": ["--fdr", "0.01"], "1se": ["--select", "1se"]}


def run(name: str, *words: object, folder: Path) -> None:
    usage = measure([sys.executable, "-m", "gwsel", *words, "--out", folder / name])
    if usage.failure:
        sys.exit(f"{name} {usage.failure}")
    summary = json.loads((folder / f"{name}.summary.json").read_text())
    sizes = {path.name: path.stat().st_size / 1e6 for path in folder.glob(f"{name}.*")}
    seconds = summary["seconds"]
    print(
        f"{name}: {usage.wall:.1f} s, {usage.user + usage.system:.1f} CPU s, {usage.peak >> 20} MiB, "
        f"{summary['work']['passes']} passes, {summary['n_selected']:,} variants. "
        f"The path takes {seconds['marks'] + seconds['path']:.2f} s, "
        f"and {sizes[f'{name}.path.npz']:.2f} of {sum(sizes.values()):.2f} MB"
    )


def main(*flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("fit", "fit", *flags, folder=Path(folder))
        threads = flags[flags.index("--threads") :][:2] if "--threads" in flags else ()
        for name, look in LOOKS.items():
            run(name, "reselect", "--model", f"{folder}/fit", *look, *threads, folder=Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
