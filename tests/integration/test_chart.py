"""The Helm chart on a real kube-apiserver and kube-scheduler. Without a kubelet, pods are scheduled but never run."""

import base64
import json
import os
import secrets
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from kfp.compiler import Compiler
from noiseprobe.components import Platform
from noiseprobe.pipelines import finetune_and_audit

from noiseprobe.store import open_store
from tests.support.compiled_pipelines import disable_kfp_stack_inspection, iter_executors
from tests.support.kubeflow_api import serve_kubeflow_api
from tests.support.servers import REPOSITORY_ROOT, find_executable, find_free_port, run_server

CHART_DIRECTORY = REPOSITORY_ROOT / "charts" / "noiseprobe"


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    """The path of the kubeconfig file of a control plane on loopback."""
    directory, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex(16)
    etcd_url, peer_url = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
    api_port = find_free_port()
    api_url = f"https://127.0.0.1:{api_port}"
    signing_key = rsa.generate_private_key(65537, 2048)
    (directory / "key").write_bytes(
        signing_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    (directory / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": api_url, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (directory / "config").write_text(json.dumps(config))
    (directory / "config").chmod(0o600)
    etcd_flags = f"""--data-dir {directory}/etcd --unsafe-no-fsync
        --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url}
        --listen-peer-urls {peer_url} --initial-advertise-peer-urls {peer_url} --initial-cluster default={peer_url}"""
    api_flags = f"""--etcd-servers {etcd_url} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --secure-port {api_port} --endpoint-reconciler-type none --cert-dir {directory}/certs
        --token-auth-file {directory}/tokens --authorization-mode RBAC --service-account-key-file {directory}/key
        --service-account-signing-key-file {directory}/key --service-account-issuer {api_url}
        --service-cluster-ip-range 10.96.0.0/24"""
    scheduler_flags = f"--kubeconfig {directory}/config --leader-elect=false --secure-port 0"
    with ExitStack() as servers:
        for name, flags, health_url in [
            ("etcd", etcd_flags, f"{etcd_url}/health"),
            ("kube-apiserver", api_flags, f"{api_url}/readyz"),
            ("kube-scheduler", scheduler_flags, None),
        ]:
            command = [find_executable(name), *flags.split()]
            servers.enter_context(run_server(command, health_url, directory / f"{name}.log", token=token))
        yield directory / "config"


@pytest.fixture(autouse=True)
def fast_compiler(monkeypatch):
    disable_kfp_stack_inspection(monkeypatch)


class Cluster:
    """Runs kubectl and helm in a new namespace. The Helm release is named `np`."""

    def __init__(self, kubeconfig):
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.env = os.environ | {"KUBECONFIG": str(kubeconfig), "HOME": str(kubeconfig.parent)}
        self.run_command("kubectl", "create", "namespace", self.namespace)
        self.run_command("kubectl", "create", "serviceaccount", "default")

    def run_command(self, program, *arguments, stdin=None):
        command = [find_executable(program), "--namespace", self.namespace, *map(str, arguments)]
        process = subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def run_helm(self, verb, *arguments):
        chart = [CHART_DIRECTORY] if verb in ("install", "upgrade") else []
        return self.run_command("helm", verb, "np", *chart, "--no-hooks", *arguments)

    def get_resource(self, name):
        return json.loads(self.run_command("kubectl", "get", name, "--output=json"))

    def create_resource(self, manifest, *options):
        self.run_command("kubectl", "create", "--validate=strict", "--filename=-", *options, stdin=json.dumps(manifest))


@pytest.fixture
def cluster(kubeconfig):
    return Cluster(kubeconfig)


def render_chart(*options):
    """Return the manifests of `helm template` by kind and name."""
    command = [find_executable("helm"), "template", "np", CHART_DIRECTORY, "--namespace=team", *options]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise ValueError(process.stderr)
    manifests = filter(None, yaml.safe_load_all(process.stdout))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in manifests}


def test_release_keeps_credentials_and_volumes_across_upgrade_rollback_and_reinstall(cluster):
    def get_release_state():
        image = cluster.get_resource("deployment/np-mlflow")["spec"]["template"]["spec"]["containers"][0]["image"]
        volume_ids = [claim["metadata"]["uid"] for claim in cluster.get_resource("pvc")["items"]]
        return image, cluster.get_resource("secret/np-s3")["data"], volume_ids

    cluster.run_helm("install")
    image, credentials, volume_ids = get_release_state()
    assert (image, len(volume_ids)) == (Platform().image, 2)
    assert len(base64.b64decode(credentials["NOISEPROBE_S3_SECRET_KEY"])) == 40
    cluster.run_helm("upgrade", "--set=image.tag=next")
    assert get_release_state() == ("noiseprobe:next", credentials, volume_ids)
    cluster.run_helm("rollback", 1)
    assert get_release_state() == (image, credentials, volume_ids)
    cluster.run_helm("uninstall")
    assert cluster.get_resource("deployments")["items"] == []
    cluster.run_helm("install")
    assert get_release_state() == (image, credentials, volume_ids)
    assert render_chart()["Secret", "np-s3"]["data"] != render_chart()["Secret", "np-s3"]["data"]


def test_pods_meet_restricted_standard_and_setup_job_has_minimal_permissions(cluster):
    def is_allowed(verb, qualified_resource):
        resource, _, group = qualified_resource.partition(".")
        attributes = {"namespace": cluster.namespace, "verb": verb, "resource": resource, "group": group}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        options = [f"--as=system:serviceaccount:{cluster.namespace}:np-setup", "--validate=false", "--output=json"]
        response = cluster.run_command("kubectl", "create", *options, "--filename=-", stdin=json.dumps(review))
        return json.loads(response)["status"]["allowed"]

    label = "pod-security.kubernetes.io/enforce=restricted"
    cluster.run_command("kubectl", "label", "namespace", cluster.namespace, label)
    cluster.run_helm(
        "install", "--set=image.pullSecrets={pull}", '--set-json=networkPolicy.mlflowFrom=[{"podSelector":{}}]'
    )
    (setup_job,) = yaml.safe_load_all(cluster.run_command("helm", "get", "hooks", "np"))
    cluster.create_resource(setup_job)
    for workload in (setup_job, *cluster.get_resource("deployments")["items"]):
        pod_spec = workload["spec"]["template"]["spec"]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": pod_spec}
        cluster.create_resource(pod, "--dry-run=server")

    assert all(is_allowed("create", f"{kind}.pipelines.kubeflow.org") for kind in ("pipelines", "experiments", "jobs"))
    assert not is_allowed("get", "secrets")
    assert not is_allowed("create", "pods")
    assert not is_allowed("delete", "pipelines.pipelines.kubeflow.org")


def test_scheduler_assigns_only_gpu_steps_to_selected_gpu_node(cluster, tmp_path):
    def get_node_assignments():
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in cluster.get_resource("pods")["items"]}

    cluster.run_helm("install", "--set=gpu.nodeSelector.pool=a100", "--set=gpu.finetuneCount=2")
    config_map = cluster.get_resource("configmap/np")["data"]
    (tmp_path / "platform.yaml").write_text(config_map["platform.yaml"])
    platform, pipeline_path = Platform.build(tmp_path / "platform.yaml"), tmp_path / "pipeline.yaml"
    Compiler().compile(finetune_and_audit.build_pipeline(platform), str(pipeline_path))

    gpu_taints = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    for node_name, gpu_count, taints in [("a100", 8, gpu_taints), ("t4", 8, gpu_taints), ("cpu", 0, [])]:
        capacity = {"cpu": "64", "memory": "512Gi", "pods": "100", "nvidia.com/gpu": str(gpu_count)}
        metadata = {"name": node_name, "labels": {"pool": node_name}}
        status = {"capacity": capacity, "allocatable": capacity}
        cluster.create_resource({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
        # The patch also removes the not-ready taint, which would remain without a kubelet.
        patch = json.dumps({"spec": {"taints": taints}})
        cluster.run_command("kubectl", "patch", "node", node_name, "--type=merge", "--patch", patch)

    pod_names, credentials = [], cluster.get_resource("secret/np-s3")["data"]
    (allowed_peer,) = cluster.get_resource("networkpolicy/np-minio")["spec"]["ingress"][0]["from"]
    for step_name, container, kubernetes_config, _ in iter_executors(pipeline_path):
        # Build the pod that Kubeflow's driver would create from these fields.
        accelerator = container.get("resources", {}).get("accelerator")
        limits = {accelerator["resourceType"]: accelerator["resourceCount"]} if accelerator else {}
        pod_spec = {
            "nodeSelector": kubernetes_config.get("nodeSelector", {}).get("labels"),
            "tolerations": kubernetes_config.get("tolerations"),
            "containers": [{"name": "main", "image": container["image"], "resources": {"limits": limits}}],
        }
        pod_name = step_name.replace("_", "-")
        if pod_name in pod_names:  # a component that the pipeline uses more than once
            pod_name += f"-{len(pod_names)}"
        pod_names.append(pod_name)
        cluster.create_resource({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod_name}, "spec": pod_spec})
        (secret_env,), (config_map_env,) = kubernetes_config["secretAsEnv"], kubernetes_config["configMapAsEnv"]
        assert (secret_env["secretName"], config_map_env["configMapName"]) == ("np-s3", "np")
        assert {entry["secretKey"] for entry in secret_env["keyToEnv"]} == credentials.keys()
        assert {entry["configMapKey"] for entry in config_map_env["keyToEnv"]} == config_map.keys() - {"platform.yaml"}
        assert kubernetes_config["podMetadata"]["labels"] == allowed_peer["podSelector"]["matchLabels"]

    deadline = time.monotonic() + 60
    while None in (assignments := get_node_assignments()).values():
        assert time.monotonic() < deadline, assignments
        time.sleep(0.3)
    gpu_pod_names = ["finetune", "invert", "generate", "extract", "train-references", "query-references"]
    assert assignments == dict.fromkeys(pod_names, "cpu") | dict.fromkeys(gpu_pod_names, "a100")


def test_default_values_match_default_platform():
    platform_file = render_chart()["ConfigMap", "np"]["data"]["platform.yaml"]
    assert Platform.build(**yaml.safe_load(platform_file.replace('"np', '"noiseprobe'))) == Platform()


def test_chart_omits_bundled_servers_when_external_ones_are_set():
    manifests = render_chart(
        "--set=minio.enabled=false,s3.endpoint=https://s3.example.com,s3.existingSecret=team-s3",
        "--set=mlflow.enabled=false,mlflow.trackingUri=https://mlflow.example.com",
        "--set=steps.extraSecrets.team-s3={HF_TOKEN}",
    )
    assert {kind for kind, _ in manifests} == {"ConfigMap", "Job", "Role", "RoleBinding", "ServiceAccount"}
    config_map = manifests["ConfigMap", "np"]["data"]
    assert config_map["MLFLOW_TRACKING_URI"] == "https://mlflow.example.com"
    assert yaml.safe_load(config_map["platform.yaml"])["secrets"] == {
        "team-s3": ["NOISEPROBE_S3_ACCESS_KEY", "NOISEPROBE_S3_SECRET_KEY", "HF_TOKEN"]
    }


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        ("gpu.finetuneCount=0.5", "finetuneCount"),
        ("gpu.nodeSelecter.a=b", "nodeSelecter"),
        ("schedule.cron=daily", "cron"),
        ("minio.enabled=false", "s3.endpoint is required"),
        ("mlflow.trackingUri=https://mlflow.example.com", "set mlflow.enabled to false"),
    ],
)
def test_chart_rejects_invalid_value(value, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        render_chart(f"--set={value}")


def test_setup_job_commands_are_idempotent(cli, tmp_path, monkeypatch):
    manifests = render_chart('--set-json=schedule.settings={"policy":{"max_auc":0.55}}')
    (tmp_path / "platform.yaml").write_text(manifests["ConfigMap", "np"]["data"]["platform.yaml"])
    (tmp_path / "token").write_text("projected")
    pod_spec = manifests["Job", "np-setup"]["spec"]["template"]["spec"]
    monkeypatch.setenv("KF_PIPELINES_SA_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr("noiseprobe.pipelines.kubeflow.time.sleep", lambda _: None)
    with serve_kubeflow_api() as api:
        monkeypatch.setenv("KF_PIPELINES_ENDPOINT", api.host)
        for container in (*pod_spec["initContainers"], *pod_spec["containers"]) * 2:
            result = cli(*(argument.replace("/etc/noiseprobe", str(tmp_path)) for argument in container["command"][1:]))
            assert result.exit_code == 0, result.output
    assert "unchanged" in result.output
    assert [pipeline["namespace"] for pipeline in api.pipelines] == ["team"] * 6
    assert api.authorization_headers == {"Bearer projected"}
    (recurring_run,) = api.recurring_runs
    assert json.loads(recurring_run["runtime_config"]["parameters"]["settings"]) == {"policy": {"max_auc": 0.55}}


def test_deployment_commands_start_working_servers(tmp_path, monkeypatch):
    """The commands run as the chart defines them, but on loopback and with their data in `tmp_path`."""
    manifests, port = render_chart(), find_free_port()
    url, config_map = f"http://127.0.0.1:{port}", manifests["ConfigMap", "np"]["data"]
    secret_data = manifests["Secret", "np-s3"]["data"]
    credentials = {name: base64.b64decode(value).decode() for name, value in secret_data.items()}

    def get_env_value(entry):
        return entry["value"] if "value" in entry else credentials[entry["valueFrom"]["secretKeyRef"]["key"]]

    def run_deployment(name, chart_address, loopback_address):
        (container,) = manifests["Deployment", name]["spec"]["template"]["spec"]["containers"]
        command = container["command"]
        replacements = {"/data/": f"{tmp_path}/", chart_address: loopback_address, "--port=5000": f"--port={port}"}
        for original, replacement in replacements.items():
            command = [argument.replace(original, replacement) for argument in command]
        search_path = [Path(find_executable("minio")).parent, Path(sys.executable).parent, os.environ["PATH"]]
        env = {entry["name"]: get_env_value(entry) for entry in container["env"]}
        env |= {"HOME": str(tmp_path), "PATH": os.pathsep.join(map(str, search_path))}
        return run_server(command, url + container["readinessProbe"]["httpGet"]["path"], tmp_path / name, env)

    def get_mlflow_status(host_header):
        experiment_url = f"{url}/api/2.0/mlflow/experiments/get?experiment_id=0"
        return urllib.request.urlopen(urllib.request.Request(experiment_url, headers={"Host": host_header})).status

    with run_deployment("np-minio", ":9000", f"127.0.0.1:{port}"):
        for name, value in (config_map | credentials | {"NOISEPROBE_S3_ENDPOINT": url}).items():
            if name.startswith("NOISEPROBE_"):
                monkeypatch.setenv(name, value)
        assert open_store().get(open_store().put(b"content")) == b"content"

    with run_deployment("np-mlflow", "0.0.0.0", "127.0.0.1"):
        assert get_mlflow_status(config_map["MLFLOW_TRACKING_URI"].removeprefix("http://")) == 200
        assert get_mlflow_status("localhost:5000") == 200
        with pytest.raises(urllib.error.HTTPError, match="403"):
            get_mlflow_status("unknown.example.com")
