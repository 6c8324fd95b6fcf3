"""The result of `gwsel.fit` for several traits."""

import re

from gwsel.results.fit import FitResult
from gwsel.results.overview import Outcome, Overview
from gwsel.runtime.run import now

# Messages quote the cells and the IDs that they are about, and the overview must hold nothing of one sample.
_QUOTED = re.compile(r"""(?<!\w)(['"])(\\.|(?!\1).)*\1""")


class FitResults(dict[str, FitResult]):
    """The results of several traits, by name. `failures` holds the error of each trait that has none."""

    def __init__(self) -> None:
        self.failures: dict[str, Exception] = {}
        # The name that each trait's files start with, in the order of the traits.
        self.prefixes: dict[str, str] = {}

    def outcomes(self) -> list[Outcome]:
        """The fit or the failure of each trait."""
        prefixes = self.prefixes | {name: name for name in self if name not in self.prefixes}
        return [
            Outcome.of_fit(prefix, self[name].summary, self[name].loci)
            if name in self
            else Outcome(name, prefix, now(), _QUOTED.sub("…", str(self.failures[name])))
            for name, prefix in prefixes.items()
            if name in self or name in self.failures
        ]

    def overview(self) -> Overview:
        """A table with a row for each trait, and the loci that traits share."""
        return Overview.of(self.outcomes())
