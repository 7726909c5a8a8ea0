"""The sections on the scope of an audit: its threat model, and the attacks that it did and did not test."""

from noiseprobe.config.types import EXPOSURES, Exposure, Sampler
from noiseprobe.report.diagnosis import find_failed_controls
from noiseprobe.report.document import Badge, ItemList, Paragraph, Section, Table
from noiseprobe.schemas.result import Result
from noiseprobe.stats.copies import EXPOSURE_BY_SAMPLER

ATTACKER_CAPABILITIES: dict[Exposure, str] = {
    "prompt": "Sends text, and receives an image.",
    "api": "Also chooses the initial noise and the sampler, and still sees only the generated image.",
    "weights": "Has a copy of the model, and can run it in any way.",
}
SAMPLER_TESTS: dict[Sampler, str] = {
    "prompt": "the search for copies by prompt",
    "guided": "the search for copies guided by the weights",
}
TESTED, PARTLY_TESTED, NOT_TESTED = Badge("Tested"), Badge("Partly tested"), Badge("Not tested", "untested")
NOT_VALID = Badge("Not valid", "untested")

Coverage = tuple[Badge, str]


def build_threat_model_section(result: Result) -> Section:
    rows = [[exposure, ATTACKER_CAPABILITIES[exposure], _format_tests(result, exposure)] for exposure in EXPOSURES]
    return Section(
        "Threat model",
        [
            Paragraph(
                "An exposure is the access that an attacker has to the model. Each includes the access and the tests "
                "of those above it. The attacker is assumed to know the base model and the images' captions."
            ),
            Table(["Exposure", "The attacker", "Tests that this exposure adds"], rows),
            Paragraph(
                "For membership inference, the attacker must already hold the photo, and learns only whether it was "
                "used for training. That can itself be sensitive, as for a model that was trained on patients. The "
                "search for copies needs no photo: it obtains images that the attacker did not have."
            ),
        ],
    )


def build_coverage_section(result: Result) -> Section:
    coverage_by_attack = {
        "Membership inference": _assess_membership_inference(result),
        "Attribute inference": (NOT_TESTED, "No test tried to infer an unknown attribute of a person."),
        "Exfiltration": (NOT_TESTED, "The systems that store and serve the model and its data were not examined."),
        "Regurgitation of training data": _assess_sampler(result, "prompt"),
        "Model inversion": _assess_model_inversion(result),
        "Reconstruction": _assess_sampler(result, "guided"),
    }
    return Section(
        "What was and was not tested",
        [
            Paragraph(
                "The rows are the attacks that the European Data Protection Board's Opinion 28/2024 lists in "
                "paragraph 55. A test is evidence only on its own attack. The assignment of tests to rows is "
                "noiseprobe's own."
            ),
            Table(["Attack", "Coverage", "In this audit"], [[name, *row] for name, row in coverage_by_attack.items()]),
            Paragraph("Also outside this audit:"),
            ItemList(_list_exclusions(result)),
        ],
    )


def _format_tests(result: Result, exposure: Exposure) -> str:
    names = [name for name, attack in result.all_attacks.items() if attack.exposure == exposure]
    tests = [f"membership inference by {', '.join(names)}"] if names else []
    samplers = result.extraction.samplers if result.extraction else {}
    tests += [SAMPLER_TESTS[sampler] for sampler in samplers if EXPOSURE_BY_SAMPLER[sampler] == exposure]
    text = "; ".join(tests) or "none ran"
    return f"{text[0].upper()}{text[1:]}."


def _assess_membership_inference(result: Result) -> Coverage:
    if not result.counts.members:
        return (
            PARTLY_TESTED,
            "Only the candidates were tested. Without known members, no attack's success was measured.",
        )
    standings = [attack.standing for attack in result.all_attacks.values() if attack.auc is not None]
    if not standings:
        return NOT_TESTED, "No attack produced usable scores."
    detail = (
        f"Of {len(standings)} attack(s), {standings.count('outside')} exceeded a limit, "
        f"{standings.count('inside')} stayed within the limits and {standings.count('undecided')} left that undecided."
    )
    if find_failed_controls(result.controls):
        return NOT_VALID, f"{detail} A control failed, so this does not show resistance."
    gaps = []
    if result.replicas or (result.pool and result.pool.on_replicas):
        gaps.append("Replicas were attacked instead of the model itself.")
    if "base" not in result.provenance:
        gaps.append("The scores were computed outside noiseprobe, by an attack that it did not check.")
    if all(attack.exposure != "weights" or attack.auc is None for attack in result.attacks.values()):
        gaps.append("No attack used the weights.")
    elif result.exposure in result.blocked_exposures and "outside" not in standings:
        gaps.append("For the reasons above, these attacks could not support a pass with any number of images.")
    return PARTLY_TESTED if gaps else TESTED, " ".join([detail, *gaps])


def _assess_sampler(result: Result, sampler: Sampler) -> Coverage:
    count = result.extraction.samplers.get(sampler) if result.extraction else None
    if not count:
        return NOT_TESTED, f"This audit did not run {SAMPLER_TESTS[sampler]}."
    detail = (
        f"In {count.samples:,} samples, {SAMPLER_TESTS[sampler]} matched {count.extracted:,} of the "
        f"{result.counts.members:,} members"
        + (f", and came close to another {count.near_copies:,}." if count.near_copies else ".")
    )
    if not count.extracted and find_failed_controls(result.controls):
        return NOT_VALID, f"{detail} A control failed, so this does not show resistance."
    if sampler == "prompt":
        return TESTED, f"{detail} Only the audited captions were used as prompts."
    return PARTLY_TESTED, f"{detail} Other methods, such as completing a part of an image, were not tried."


def _assess_model_inversion(result: Result) -> Coverage:
    detail = "No test optimized an input to recover what a person or a class looks like."
    if result.subject or (result.pool and result.pool.subject_tested):
        detail += " A related test, of whether ordinary samples resemble the images' subject, is reported below."
    return NOT_TESTED, detail


def _list_exclusions(result: Result) -> list[str]:
    exclusions = [
        "Training images that are not among the audited members, the base model's own training data, and the text of "
        "the captions.",
        "The risk to each single person. The limits apply to the set, so some images can be more exposed than the "
        "metrics suggest.",
        "Attackers with stronger methods, more samples, or several versions of the model.",
    ]
    if not result.subject and not (result.pool and result.pool.subject_tested):
        exclusions.append("Whether the model generates new pictures of a person that it was trained on.")
    return exclusions
