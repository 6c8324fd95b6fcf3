"""Forward selection that may drop a variant after each addition."""

from gwsel.selection.methods._greedy import Greedy
from gwsel.selection.methods.forward import ForwardSelection


class Stepwise(ForwardSelection, name="stepwise"):
    moves_a_size = 1.3

    def _move(self, size: int, search: Greedy) -> bool:
        before = search.fit.predictor.loss
        return search.grow() and search.prune(before)
