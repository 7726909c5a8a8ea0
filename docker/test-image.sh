#!/usr/bin/env bash
# Build the CPU image with buildah, and fine-tune and audit inside it as its non-root user.
# It needs root, buildah and debootstrap, but no Docker engine and no image registry: the script builds the base image.
set -euo pipefail
cd "$(dirname "$0")/.."
for tool in buildah debootstrap; do
    command -v $tool >/dev/null || { echo "$tool is missing: apt-get install buildah debootstrap" >&2; exit 1; }
done
work_directory=$(mktemp -d)
trap 'rm -rf --one-file-system "$work_directory"' EXIT
chmod 755 "$work_directory"
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work_directory/images" --runroot "$work_directory/run" --storage-driver vfs "$@"; }

echo "== Downloading the locked wheels"
.venv/bin/pip download --quiet --dest "$work_directory/wheels" --no-deps ${TORCH_CPU_OPTIONS:-} "$(grep '^torch==' constraints.txt)+cpu"
grep -vE '^(#|torch==|nvidia-|cuda-|triton==)' constraints.txt > "$work_directory/requirements.txt"
.venv/bin/pip wheel --quiet --wheel-dir "$work_directory/wheels" --no-deps --requirement "$work_directory/requirements.txt"

echo "== Building the base image"
debootstrap --variant=minbase --include=python3,python3-venv,python3-dev bookworm "$work_directory/debian" ${DEBIAN_MIRROR:-} >/dev/null
base_container=$(buildah from scratch)
buildah add --quiet "$base_container" "$work_directory/debian" /
buildah commit --quiet --rm "$base_container" base

echo "== Building the noiseprobe image"
buildah bud --pull-never --file docker/Dockerfile --tag noiseprobe --volume "$work_directory/wheels:/wheels:ro" \
    --build-arg BASE_IMAGE=base --build-arg FLAVOR=cpu --build-arg TORCH_CPU_OPTIONS= \
    --build-arg PIP_OPTIONS="--quiet --no-index --find-links /wheels" .

echo "== Running an audit in the image"
mkdir "$work_directory/inputs"
.venv/bin/python -c "
import pathlib, sys
from tests.support import tiny
tiny.save_ddpm(pathlib.Path(sys.argv[1], 'base'))
tiny.write_dataset(pathlib.Path(sys.argv[1], 'photos'), tiny.generate_images(48, seed=1))" "$work_directory/inputs"
chmod -R a+rX "$work_directory/inputs"
buildah run --volume "$work_directory/inputs:/inputs:ro" "$(buildah from --pull-never noiseprobe)" -- sh -ec '
    test "$(id -u)" = 10001
    python3 -c "import kfp.dsl.executor_main, noiseprobe.components"
    noiseprobe split /inputs/photos --out data
    noiseprobe finetune --base /inputs/base --data data/members --out model --steps 700 --learning-rate 2e-3
    status=0
    noiseprobe audit --base /inputs/base --target model --members data/members --holdout data/holdout --out audit \
        --inversion-steps 20 --sampling-steps 20 --compile || status=$?
    test "$status" = 3 && test -s audit/report.html
    echo "The audit detected the leak, as user $(id -u)."'
