"""The attack registry, and the selection of attacks."""

import inspect

import pytest

import noiseprobe
from noiseprobe.attacks.base import Attack
from noiseprobe.attacks.registry import ATTACK_CLASSES, PRESETS
from noiseprobe.config.attacks import ATTACKS
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.controls.sanity import get_sanity_measurements


@pytest.mark.parametrize("name", ATTACKS)
def test_registered_attack_has_description_and_concrete_class(name):
    assert ATTACKS[name].description.endswith(".")
    assert issubclass(ATTACK_CLASSES[name], Attack)
    assert not inspect.isabstract(ATTACK_CLASSES[name])
    assert ATTACK_CLASSES[name].exposure in ("api", "weights")


def test_presets_contain_only_registered_attacks():
    assert set().union(*PRESETS.values()) <= ATTACKS.keys()


@pytest.mark.parametrize("name", ATTACKS)
def test_round_trip_uses_configured_steps_only_for_probe(name):
    query = get_sanity_measurements(InspectionSpec(holdout="unused"), [name])["base round trip"].query
    assert (query.inversion.steps, query.sampling.steps) == ((100, 50) if name == "probe" else (20, 20))


def test_select_attacks_rejects_inapplicable_attack_when_named(audit, ddpm):
    with pytest.raises(noiseprobe.InputError, match=r"clid: needs a text-conditional model\n.*gd: needs --aux"):
        audit(ddpm, attack=["clid", "gd"])


def test_select_attacks_skips_inapplicable_attack_when_in_preset(ddpm):
    attacks = noiseprobe.inspect(**vars(ddpm), preset="thorough").attacks
    assert "secmi" in attacks and "clid" not in attacks
