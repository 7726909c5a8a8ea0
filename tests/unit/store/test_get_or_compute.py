"""The cache of computed values, which is keyed by the inputs and the code."""

from noiseprobe.store import artifacts, open_store


def test_get_or_compute_recomputes_when_inputs_or_code_change(tmp_path, monkeypatch):
    store = open_store(str(tmp_path))
    assert [store.get_or_compute(inputs, int, lambda index=index: index) for index, inputs in enumerate("aab")] == [
        0,
        0,
        2,
    ]
    monkeypatch.setattr(artifacts, "compute_code_digest", lambda: "edited")
    assert store.get_or_compute("a", int, lambda: 3) == 3
