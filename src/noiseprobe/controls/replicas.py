"""Controls that the replicas stand for the target."""

import numpy as np
import pyarrow as pa

from noiseprobe.calibration.optimal_step import BOTH_BANDS, StepTerms
from noiseprobe.references.fitting import get_gain_tolerance
from noiseprobe.schemas.result import Control

FIT_CONTROL = "replicas-fit"
MAX_STEP_DEFICIT = 0.15  # of the target's optimal step on the members, below that of the replicas on their own
MIN_STEP = 0.75  # noisy replicas have a low step too, which must not excuse the target's


def check_fold_count(manifest: pa.Table) -> list[Control]:
    """Return a failed control if the members cannot be divided."""
    if len(manifest["duplicate_set"].unique()) > 1 and len(manifest["digest"].unique()) > 1:
        return []
    detail = "Replicas need at least two members that are not near-duplicates. Without them, only copies are tested."
    return [Control(name=FIT_CONTROL, kind="sanity", held=False, detail=detail)]


def check_replica_fit(target_gain: float, replica_gain: float) -> Control:
    """Fail unless the replicas fit their members as closely as the target does.

    Replicas that fit less understate the leak, which prevents only a pass. Those that fit more overstate it, so the
    control then has the kind `shift`, which also prevents a fail on the attacks.
    """
    if not np.isfinite([target_gain, replica_gain]).all():
        return Control(name=FIT_CONTROL, kind="sanity", held=None, detail="Some model outputs are not finite.")
    gains, excess = f"gain {replica_gain:.3f} against {target_gain:.3f}", replica_gain - target_gain
    if abs(excess) <= get_gain_tolerance(target_gain):
        detail = f"The replicas fit their members as closely as the target does ({gains})."
        return Control(name=FIT_CONTROL, kind="sanity", held=True, detail=detail)
    detail = (
        f"The replicas fit their members {'more' if excess > 0 else 'less'} closely than the target does ({gains}), so "
        f"they {'over' if excess > 0 else 'under'}state its leak. Check --members, --prompt and --resolution, and "
        "state the target's hyperparameters in the setting `reference`."
    )
    return Control(name=FIT_CONTROL, kind="shift" if excess > 0 else "sanity", held=False, detail=detail)


def check_members_against_replicas(target_terms: StepTerms, replica_terms: StepTerms) -> Control:
    """Fail if the target overshoots on the members, as a model does on images that it was not trained on.

    Without this, wrong members would give the target a low gain, and the replicas would be trained too little.
    """
    target_step, replica_step = (terms.select_timesteps(BOTH_BANDS).step for terms in (target_terms, replica_terms))
    passed = target_step >= max(MIN_STEP, min(replica_step, 1) - MAX_STEP_DEFICIT)
    steps = f"optimal step {target_step:.2f}, against {replica_step:.2f} for the replicas"
    detail = (
        f"The target fits the members as training data ({steps})."
        if passed
        else f"The target does not fit the members as training data ({steps}). Check that --members and --prompt are "
        "those of this training run, and that --base, --resolution and --lora-scale match it. A very noisy "
        "fine-tune also fails this."
    )
    return Control(name="members-trained", kind="sanity", held=passed, detail=detail)
