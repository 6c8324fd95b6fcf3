"""From the variance of being a case to that of the liability behind it (Lee et al., 2012)."""

from statistics import NormalDist


def _threshold(prevalence: float) -> tuple[float, float]:
    """The liability above which a person is a case, and its density there."""
    threshold = NormalDist().inv_cdf(1 - prevalence)
    return threshold, NormalDist().pdf(threshold)


def selection_term(prevalence: float, share: float) -> float:
    """Lee's θ. Where a `share` of the samples are cases, a part of the liability with variance h has h·(1 − θh)."""
    threshold, density = _threshold(prevalence)
    shift = density / prevalence * (share - prevalence) / (1 - prevalence)
    return shift * (shift - threshold)


def liability_r2(observed: float, prevalence: float, share: float) -> float:
    """From the R² of being a case, among samples of which a `share` are cases."""
    explained = (
        observed * (prevalence * (1 - prevalence) / _threshold(prevalence)[1]) ** 2 / (share * (1 - share))
    )
    return explained / max(1 + explained * selection_term(prevalence, share), explained)
