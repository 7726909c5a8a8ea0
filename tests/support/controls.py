"""Helpers for tests of the controls."""

# These limits are wide enough for a small sample to pass, so only a control can prevent the pass.
LENIENT_SETTINGS = {"policy": {"min_auc": 0.01, "max_auc": 0.99, "max_tpr": 0.99, "fpr": 0.2}}
# Replaces the default sample budget in the test processes, which would dominate the time of every audit.
MIN_EXTRACTION_SAMPLES = 8


def get_failed_controls(result):
    return {control.name: control.detail for control in result.controls if control.held is False}


def get_control(result, name):
    return next(control for control in result.controls if control.name == name)


def create_weight_scaler(name_fragment, factor):
    """Return a state-dict transform that multiplies by `factor` each weight whose name contains `name_fragment`."""
    return lambda weights: {
        name: weight * factor if name_fragment in name else weight for name, weight in weights.items()
    }
