"""A fit in plain words: what it found, and how."""

from typing import Any

from gwsel.results.report.fit_plots import LOSSES, Reported, is_from_gwas
from gwsel.results.report.text import counted, joined, metric_name, signed
from gwsel.runtime.options.model import filter_note

MODELS = {
    "gaussian": "linear regression",
    "binomial": "logistic regression",
    "cox": "Cox regression",
    "hinge": "a linear support vector machine",
}
_METHODS = {
    "forward": "forward selection",
    "backward": "backward elimination",
    "stepwise": "stepwise selection",
    "best-subset": "best-subset selection",
    "l0": "an L0 penalty",
    "ols": "no penalty",
    "pcs": "principal components",
    "bayes": "a Bayesian mixture prior",
}
_RULES = {"aic": "AIC", "bic": "BIC", "ebic": "extended BIC"}
_MOST_COVARIATES = 12
# What a heritability rests on where a GWAS gives no sample size.
FOR_WHOM = {
    None: "in samples that it had not seen",
    "new_families": "in families that it had not seen",
    "relatives": "in relatives of the training samples",
}
IF_STANDARDISED = "if the effects are in standard deviations of the trait"


def interval(figures: dict[str, Any], name: str) -> str:
    """What follows the figure of that name. A fit of 0.1.0 has no interval."""
    ends = figures.get(f"{name}_interval")
    return signed(" (95% interval {:.3f} to {:.3f})".format(*ends)) if ends else ""


def method_name(summary: dict[str, Any]) -> str:
    method, l1_ratio = summary.get("method", "lasso"), summary["l1_ratio"]
    if l1_ratio is None:
        return _METHODS.get(method, method)
    kind = "" if method == "lasso" else f"{method} "
    if (penalty := summary.get("penalty", "lasso")) != "lasso":
        name = {"mcp": "minimax concave penalty", "group": "group lasso"}.get(penalty, f"{penalty} penalty")
        shapes = {"γ": summary.get("mcp_gamma"), "α": l1_ratio if l1_ratio < 1 else None}
        given = ", ".join(f"{symbol} = {value:g}" for symbol, value in shapes.items() if value is not None)
        return f"the {kind}{name}" + f" ({given})" * bool(given)
    return {0: "a ridge penalty", 1: f"the {kind}lasso"}.get(
        l1_ratio, f"the {kind}elastic net (α = {l1_ratio:g})"
    )


def _contents(fit: Reported) -> str:
    count, variants = fit.summary["n_selected"], counted(fit.summary["n_variants"], "variant")
    if "TERM" not in fit.weights:
        if count == fit.summary["n_variants"] > 1:
            return f"an effect for each of the {variants}"
        return f"{count:,} of the {variants}" if count else f"none of the {variants}"
    terms = fit.weights["TERM"]
    kinds = {
        "additive effect": (terms == "ADD").sum(),
        "dominance effect": (terms == "DOM").sum(),
        "pairwise product": terms[terms.str.startswith("PAIR")].nunique(),
    }
    return joined([counted(number, kind) for kind, number in kinds.items() if number])


def findings(fit: Reported) -> str:
    summary, loci = fit.summary, fit.summary["loci"]
    rate = f"a false discovery rate of {100 * loci['fdr']:g}%"
    sentences = [f"The model has {_contents(fit)}."]
    if loci["n_confident"]:
        top = fit.loci[fit.loci["CONFIDENT"] == 1].iloc[0]
        place = "" if top.CHROM == "0" else f" on chromosome {top.CHROM}"
        gene = f", near {top.NEAREST_GENE}" if isinstance(top.get("NEAREST_GENE"), str) else ""
        sentences += [
            f"Of its {counted(loci['n_loci'], 'locus', 'loci')}, "
            f"{counted(loci['n_confident'], 'is', 'are')} confident at {rate}.",
            f"The strongest is at {str(top.LEAD_ID)[:60]}{place}{gene}.",
        ]
        if loci["n_loci"] > loci["n_confident"]:
            sentences.append("The other loci may help to predict, but should not be reported as findings.")
    else:
        sentences.append(f"No locus is confident at {rate}.")
    sentences += (
        _agreement(summary["agreement"]) if is_from_gwas(summary) else _prediction(summary["out_of_fold"])
    )
    return " ".join([*sentences, *_borrowed(summary), *_heritability(summary), *_transfer(summary)])


def _prediction(performance: dict[str, Any]) -> list[str]:
    model, covariates = (signed(f"{performance[name]:.3f}") for name in ("model", "covariates"))
    sentences = [
        f"{FOR_WHOM[performance.get('for')].capitalize()}, its {metric_name(performance['metric'])} is "
        f"{model}{interval(performance, 'model')}, against {covariates} for the covariates alone."
    ]
    for kind in performance.keys() & FOR_WHOM.keys() - {performance.get("for")}:
        sentences.append(
            f"{FOR_WHOM[kind].capitalize()}, it is {signed(format(performance[kind]['model'], '.3f'))}."
        )
    if not performance["beats_covariates"]:
        sentences.append("It predicts no better than they do, within the error of cross-validation.")
    return sentences


def _agreement(agreement: dict[str, Any]) -> list[str]:
    sentences = [
        f"The linkage disequilibrium came from a panel of {agreement['n_panel']:,} samples, and the statistics of "
        f"{counted(agreement['n_suspects'], 'variant')} disagreed with it and were mended or left out."
    ]
    if agreement["is_other_ancestry"]:
        sentences.append(
            "The panel is of another ancestry than the GWAS, which makes all results less reliable."
        )
    return sentences


def _borrowed(summary: dict[str, Any]) -> list[str]:
    """A GWAS is named by its size, since its name is that of a file."""
    return [
        f"The score from a GWAS of {each['n_samples']:,} samples "
        + (
            f"entered the model with a weight of {signed(format(each['weight'], '.3g'))}."
            if each["is_used"]
            else "did not help, and was left out."
        )
        for each in summary.get("borrowed", [])
    ]


def _transfer(summary: dict[str, Any]) -> list[str]:
    template = (
        "It was fitted with {n_fitted:,} weights, of which {n_moved:,} were then moved onto the variants of another "
        "cohort by their linkage disequilibrium (r² {r2:.3f} between the two scores). All other figures describe the "
        "model before that."
    )
    return [template.format_map(summary["transfer"])] if "transfer" in summary else []


def sets_found(summary: dict[str, Any]) -> str:
    if not (found := summary.get("fine_mapping")):
        return ""
    if not found["n_sets"]:
        return "No signal could be narrowed down to a credible set."
    return (
        f"Fine-mapping gave {counted(found['n_sets'], 'credible set')} in "
        f"{counted(found['n_loci_with_sets'], 'locus', 'loci')}, with a median size of {found['median_size']:g}."
    )


def meaning_of_sets(summary: dict[str, Any]) -> str:
    if "fine_mapping" not in summary or not summary["loci"]["n_confident"]:
        return ""
    level = 100 * summary["fine_mapping"]["level"]
    return (
        f"A set holds the causal variant of one signal with a probability of {level:g}%, "
        "but only if that variant was analysed. With array data it is usually untyped. A set then holds the typed "
        "variants that tag it best, so even a set of one is no evidence that its variant is causal, and one untyped "
        "variant can give rise to several sets. Use imputed or sequenced genotypes before naming a causal variant."
    )


def methods(fit: Reported) -> str:
    """A paragraph for a paper."""
    summary, loci = fit.summary, fit.summary["loci"]
    family, inputs = summary["family"], summary["provenance"]["inputs"]
    transformed = ", after a rank-based inverse normal transformation," * bool(inputs.get("inverse_normal"))
    cases = f" ({counted(fit.plot_data['n_cases'], 'case')})" if "n_cases" in fit.plot_data else ""
    has_samples = not is_from_gwas(summary)
    sentences = [
        f"We analysed {'summary statistics of ' * (not has_samples)}{summary['trait']}{transformed} in "
        f"{counted(summary['n_samples'], 'sample')}{cases} and {counted(summary['n_variants'], 'variant')} "
        f"with gwsel {summary['provenance']['version']}.",
        f"All variants were considered jointly, by {MODELS.get(family if has_samples else 'gaussian', family)} "
        f"with {method_name(summary)}{_adjustment(fit)}.",
        "Each variant's penalty was multiplied by a factor that we supplied."
        * summary.get("penalty_factors", False),
        f"Positions are on {summary.get('genome_build')}." * bool(summary.get("genome_build")),
        "Samples were weighted." * ("sample_weights" in inputs),
        *(
            ["Missing genotypes were set to the variant's mean."]
            if has_samples
            else _agreement(summary["agreement"])
        ),
        *_borrowed(summary),
        *(_sampling if "sampler" in summary else _tuning)(summary),
        _relatives(summary),
        f"The final model{', fitted on all samples,' * has_samples} has {_contents(fit)}.",
        *_transfer(summary),
    ]
    if loci["n_loci"]:
        sentences.append(
            f"Linkage disequilibrium grouped its variants into {counted(loci['n_loci'], 'locus', 'loci')}, "
            f"of which {counted(loci['n_confident'], 'was', 'were')} confident at a false discovery rate of "
            f"{100 * loci['fdr']:g}% ({loci['method']})."
        )
    sentences += _calibration(loci) if has_samples else []
    if (found := summary.get("fine_mapping")) and loci["n_confident"]:
        sentences.append(
            f"The confident loci were fine-mapped into {100 * found['level']:g}% credible sets with a least absolute "
            f"correlation of {found['least_purity']:g}, by {found['method']}."
        )
    if stability := summary.get("stability"):
        sentences.append(
            "Stability selection on {n_subsamples} half-samples kept {n_stable:,} variants at a frequency of "
            "{threshold:g}, with at most {false_bound:.2g} expected to be false.".format_map(stability)
        )
    return " ".join(filter(None, sentences))


def _calibration(loci: dict[str, Any]) -> list[str]:
    """A fit of 0.1.0 has no plain inflation, and divided its test by the other."""
    if loci["inflation"] is None:
        return []
    if "plain_inflation" not in loci:
        return [f"The genomic inflation factor before correction was {loci['inflation']:.3f}."]
    related = f"To allow for close relatives, each χ² was divided by {loci['correction']:.3f}."
    if "variance_shares" in loci:
        related = "The test allowed for close relatives by their kinship and their families."
    return [
        related * (loci["correction"] >= 1.0005),
        f"The genomic inflation factor was {loci['inflation']:.3f} in the calibrated test and "
        f"{loci['plain_inflation']:.3f} in a plain one.",
        "Polygenic signal raises both, so no genomic control was applied.",
    ]


def _adjustment(fit: Reported) -> str:
    """A category's levels stay out: they can be family or sample IDs."""
    names = list(dict.fromkeys(term.partition("=")[0] for term in fit.fixed["TERM"] if term != "INTERCEPT"))
    if len(names) > _MOST_COVARIATES:
        names[_MOST_COVARIATES - 1 :] = [f"{len(names) - _MOST_COVARIATES + 1:,} others"]
    return f", adjusted for {joined(names)}" if names else ""


def _heritability(summary: dict[str, Any]) -> list[str]:
    if "heritability" not in summary:
        return []
    value = f"{summary['heritability']:.3f}{interval(summary, 'heritability')}"
    scale = f"the {summary['heritability_scale']} scale"
    if summary["prevalence"]:
        scale += f", at a prevalence of {100 * summary['prevalence']:g}%"
    if summary.get("size_is_inferred") and summary["family"] == "gaussian":
        scale += f", {IF_STANDARDISED}"
    sentences = [f"The heritability due to these variants is {value} on {scale}."]
    if not summary["sampler"]["converged"]:
        sentences.append("The sampler had not converged, so these figures are rough.")
    return sentences


def _sampling(summary: dict[str, Any]) -> list[str]:
    sampler = summary["sampler"]
    assessed = "" if is_from_gwas(summary) else f", and the prediction was assessed by {_validation(summary)}"
    return [
        f"The prior was learnt from the data. Each effect is a posterior mean, from {sampler['sweeps']:,} sweeps of a "
        f"Gibbs sampler{assessed}.",
        *_heritability(summary),
    ]


def _relatives(summary: dict[str, Any]) -> str:
    if not (relatives := summary.get("relatives")) or not relatives["n_pairs"]:
        return ""
    return (
        f"Of {counted(relatives['n_pairs'], 'pair')} of relatives (kinship above {relatives['cutoff']:.3g}), "
        f"{relatives['n_pairs'] - relatives['n_pairs_split']:,} shared a fold."
    )


def _validation(summary: dict[str, Any]) -> str:
    return (
        f"{summary['n_folds']}-fold cross-validation"
        + " on simulated splits of the statistics" * is_from_gwas(summary)
    )


def _tuning(summary: dict[str, Any]) -> list[str]:
    validation, rule = _validation(summary), summary["select"]
    loss = LOSSES.get("gaussian" if is_from_gwas(summary) else summary["family"], "loss").lower()
    what = (
        "The size of the model" if summary["lambda"] is None else f"The penalty (λ = {summary['lambda']:.4g})"
    )
    how = {
        "min": f"for the least {loss} in {validation}",
        "1se": f"by the one-standard-error rule on the {loss} in {validation}",
    }.get(rule, f"by {_RULES.get(rule, rule)}, and assessed by {validation}")
    if "GAMMA" in summary.get("settings", {}):
        what += f", with the relaxation (γ = {summary['settings']['GAMMA']:g}),"
    is_tuned = summary.get("method") != "ols"
    sentences = [f"{what} was chosen {how}." if is_tuned else f"It was assessed by {validation}."]
    if summary["scale_power"] != 1:
        sentences.append(
            f"Effects were penalised by the variant's standard deviation to the power {summary['scale_power']:g}."
        )
    if summary["screen_top"]:
        sentences.append(filter_note(summary) + ".")
    return sentences
