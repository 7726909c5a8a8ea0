"""Measure the extraction test and the replicas on LoRAs of a few photos of one subject.

    python -m benchmarks.small_sets STAGE DATA WORK [--split development] [--people 8] [--objects 4]

DATA has the directories orl-faces, dreambooth and cifar10-photos. WORK caches the base, the LoRAs and the audits.
"""

import argparse
from pathlib import Path

from benchmarks.small_sets import detection, extraction, replicas
from benchmarks.small_sets.data import Workspace

STAGES = {
    "detection": detection.measure_detection,
    "extraction": extraction.measure_extraction,
    "replicas": replicas.measure_replicas,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", choices=["development", "reporting"], default="reporting")
    parser.add_argument("--people", type=int, help="use only the first N people of the split")
    parser.add_argument("--objects", type=int, help="use only the first N DreamBooth subjects of the split")
    arguments = parser.parse_args()
    STAGES[arguments.stage](
        Workspace(arguments.data, arguments.work, arguments.split, arguments.people, arguments.objects)
    )
