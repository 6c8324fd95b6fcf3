"""The group lasso (Yuan and Lin 2006), which selects all variants of a group or none."""

from gwsel.models.penalties.lasso import ElasticNet


class GroupLasso(ElasticNet, name="group"):
    takes = ("groups",)
