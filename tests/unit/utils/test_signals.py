"""SIGTERM handling in a program that imports noiseprobe."""

import signal

from noiseprobe.utils.signals import exit_on_sigterm


def test_exit_on_sigterm_keeps_host_handler():
    received_signals = []
    original_handler = signal.signal(signal.SIGTERM, lambda signal_number, _: received_signals.append(signal_number))
    try:
        with exit_on_sigterm():
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, original_handler)
    assert received_signals == [signal.SIGTERM]
