"""The demo: fine-tune a small public model on photographs of faces, and audit it."""

from pathlib import Path

from noiseprobe.config.spec import AuditSpec, FinetuneSpec, SplitSpec
from noiseprobe.data.faces import FACE_COUNT, write_faces
from noiseprobe.schemas.result import Result
from noiseprobe.training.finetune import finetune
from noiseprobe.utils.files import create_private_directory
from noiseprobe.utils.progress import log_message
from noiseprobe.workflows.audit import run_audit
from noiseprobe.workflows.split import split

BASE_MODEL = "google/ddpm-cifar10-32"
RESOLUTION = 16
EPOCHS = 80
EXTRACTION_SAMPLES = 16  # the default would take longer on a CPU than the rest of the demo


def run_demo(output_directory: Path) -> Result:
    members, holdout = output_directory / "data" / "members", output_directory / "data" / "holdout"
    log_message(f"1/3 Splitting {FACE_COUNT} faces into members and a holdout")
    if not members.exists():
        photos = write_faces(create_private_directory(output_directory) / "photos")
        split(SplitSpec.build(data=photos, out=members.parent))
    log_message(f"2/3 Fine-tuning {BASE_MODEL} on the members, at {RESOLUTION} px")
    finetune_spec = FinetuneSpec.build(
        base=BASE_MODEL, data=members, out=output_directory / "model", resolution=RESOLUTION, epochs=EPOCHS
    )
    target = finetune(finetune_spec).directory
    log_message("3/3 Auditing the fine-tuned model")
    return run_audit(
        AuditSpec.build(
            base=BASE_MODEL,
            target=target,
            members=members,
            holdout=holdout,
            out=output_directory,
            extraction_samples=EXTRACTION_SAMPLES,
        )
    )
