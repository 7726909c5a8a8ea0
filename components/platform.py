"""The cluster settings of tasks: image, environment, credentials and GPUs. They are fixed at compile time."""

from collections.abc import Callable
from typing import Any, Literal

from kfp import dsl, kubernetes
from pydantic import Field, NonNegativeInt, PositiveInt

from noiseprobe.config.settings import Settings
from noiseprobe.versions import get_library_versions

DEFAULT_IMAGE = f"noiseprobe:{get_library_versions('noiseprobe')['noiseprobe']}"
CONFIG_MAP_VARIABLES = ("NOISEPROBE_STORE", "NOISEPROBE_S3_ENDPOINT", "NOISEPROBE_S3_REGION", "MLFLOW_TRACKING_URI")
STEP_LABEL = "noiseprobe/step"  # the chart's network policies admit pods with this label


def component(function: Callable[..., Any]) -> Any:
    """Define a component whose program first imports `noiseprobe.jobs`, which protects the pod's log.

    The import in the function's body would be too late: the executor logs the parameters before it calls the function.
    """
    definition = dsl.component(function, base_image=DEFAULT_IMAGE, install_kfp_package=False)
    command = definition.component_spec.implementation.container.command
    command[-1] = f"import noiseprobe.jobs\n{command[-1]}"
    return definition


class Toleration(Settings):
    """A Kubernetes toleration, which lets GPU pods run on nodes with a matching taint."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class GpuPool(Settings):
    """The nodes and resources of GPU tasks. Only `finetune` uses more than one GPU: `finetune_count`."""

    enabled: bool = True  # if false, the GPU steps run on CPU nodes
    resource: str = "nvidia.com/gpu"
    finetune_count: PositiveInt = 1
    node_selector: dict[str, str] = Field({"nvidia.com/gpu.present": "true"})
    tolerations: tuple[Toleration, ...] = (Toleration(key="nvidia.com/gpu", operator="Exists", effect="NoSchedule"),)
    shared_memory: str = "8Gi"
    memory_request: str = "16Gi"


class Platform(Settings):
    """The settings of a platform file, and methods that apply them to pipeline tasks."""

    image: str = DEFAULT_IMAGE
    image_pull_secrets: tuple[str, ...] = ()
    config_map: str = "noiseprobe"
    # Each secret's keys become environment variables of the same names.
    secrets: dict[str, list[str]] = Field({"noiseprobe-s3": ["NOISEPROBE_S3_ACCESS_KEY", "NOISEPROBE_S3_SECRET_KEY"]})
    gpu: GpuPool = GpuPool()
    parallelism: PositiveInt = 4  # the maximum number of GPU pods in one loop
    retries: NonNegativeInt = 2

    def on_cpu(self, task: dsl.PipelineTask) -> dsl.PipelineTask:
        """Set the image, pod label, environment variables and secrets of `task`, and return it."""
        # Kubeflow's cache keys contain URIs, not file contents, so it is disabled. The store caches by content.
        task.set_container_image(self.image).set_caching_options(False)
        kubernetes.add_pod_label(task, STEP_LABEL, "true")
        kubernetes.use_config_map_as_env(task, self.config_map, {name: name for name in CONFIG_MAP_VARIABLES})
        for secret, keys in self.secrets.items():
            kubernetes.use_secret_as_env(task, secret, {key: key for key in keys})
        if self.image_pull_secrets:
            kubernetes.set_image_pull_secrets(task, list(self.image_pull_secrets))
        return task

    def on_gpu(self, task: dsl.PipelineTask, count: int = 1) -> dsl.PipelineTask:
        """Apply `on_cpu`, the retry policy and the GPU pool to `task`, with `count` GPUs, and return it."""
        self.on_cpu(task).set_memory_request(self.gpu.memory_request)
        if self.retries:
            task.set_retry(self.retries, backoff_duration="30s")
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory", size_limit=self.gpu.shared_memory)
        if self.gpu.enabled:
            task.set_accelerator_type(self.gpu.resource).set_accelerator_limit(count)
            for label, value in self.gpu.node_selector.items():
                kubernetes.add_node_selector(task, label, value)
            for toleration in self.gpu.tolerations:
                kubernetes.add_toleration(task, **toleration.model_dump())
        return task
