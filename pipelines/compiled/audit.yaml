# PIPELINE DEFINITION
# Name: noiseprobe-audit
# Description: Test whether an attacker can infer which images a model was trained on. The run fails unless it passes.
# Inputs:
#    base: str [Default: 'auto']
#    holdout: str [Default: 'auto']
#    members: str [Default: 'auto']
#    settings: str [Default: '{}']
#    target: str
components:
  comp-escalate:
    executorLabel: exec-escalate
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        query_workers:
          description: The items of a `dsl.ParallelFor` over `query_references`.
          parameterType: LIST
        training_workers:
          description: The items of a `dsl.ParallelFor` over `train_references`.
          parameterType: LIST
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      parameters:
        job:
          description: The job from `score`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-extract:
    executorLabel: exec-extract
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers` with the step `extract`.
          parameterType: STRING
  comp-extract-shards:
    dag:
      tasks:
        for-loop-6:
          componentRef:
            name: comp-for-loop-6
          inputs:
            parameters:
              pipelinechannel--job:
                componentInputParameter: job
              pipelinechannel--workers:
                componentInputParameter: workers
          iteratorPolicy:
            parallelismLimit: 4
          parameterIterator:
            itemInput: pipelinechannel--workers-loop-item
            items:
              inputParameter: pipelinechannel--workers
          taskInfo:
            name: for-loop-6
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
  comp-for-loop-1:
    dag:
      tasks:
        invert:
          cachingOptions: {}
          componentRef:
            name: comp-invert
          inputs:
            parameters:
              job:
                componentInputParameter: pipelinechannel--job
              worker:
                componentInputParameter: pipelinechannel--workers-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: invert
    inputDefinitions:
      parameters:
        pipelinechannel--job:
          parameterType: STRING
        pipelinechannel--workers:
          parameterType: LIST
        pipelinechannel--workers-loop-item:
          parameterType: STRING
  comp-for-loop-2:
    dag:
      tasks:
        generate:
          cachingOptions: {}
          componentRef:
            name: comp-generate
          inputs:
            parameters:
              job:
                componentInputParameter: pipelinechannel--job
              worker:
                componentInputParameter: pipelinechannel--workers-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: generate
    inputDefinitions:
      parameters:
        pipelinechannel--job:
          parameterType: STRING
        pipelinechannel--workers:
          parameterType: LIST
        pipelinechannel--workers-loop-item:
          parameterType: STRING
  comp-for-loop-4:
    dag:
      tasks:
        train-references:
          cachingOptions: {}
          componentRef:
            name: comp-train-references
          inputs:
            parameters:
              job:
                componentInputParameter: pipelinechannel--job
              worker:
                componentInputParameter: pipelinechannel--workers-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: train-references
    inputDefinitions:
      parameters:
        pipelinechannel--job:
          parameterType: STRING
        pipelinechannel--workers:
          parameterType: LIST
        pipelinechannel--workers-loop-item:
          parameterType: STRING
  comp-for-loop-5:
    dag:
      tasks:
        query-references:
          cachingOptions: {}
          componentRef:
            name: comp-query-references
          inputs:
            parameters:
              job:
                componentInputParameter: pipelinechannel--job
              worker:
                componentInputParameter: pipelinechannel--workers-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: query-references
    inputDefinitions:
      parameters:
        pipelinechannel--job:
          parameterType: STRING
        pipelinechannel--workers:
          parameterType: LIST
        pipelinechannel--workers-loop-item:
          parameterType: STRING
  comp-for-loop-6:
    dag:
      tasks:
        extract:
          cachingOptions: {}
          componentRef:
            name: comp-extract
          inputs:
            parameters:
              job:
                componentInputParameter: pipelinechannel--job
              worker:
                componentInputParameter: pipelinechannel--workers-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3600s
            maxRetryCount: 2
          taskInfo:
            name: extract
    inputDefinitions:
      parameters:
        pipelinechannel--job:
          parameterType: STRING
        pipelinechannel--workers:
          parameterType: LIST
        pipelinechannel--workers-loop-item:
          parameterType: STRING
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      parameters:
        verdict:
          description: The verdict from `publish`.
          parameterType: STRING
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers`.
          parameterType: STRING
  comp-generate-shards:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2
          inputs:
            parameters:
              pipelinechannel--job:
                componentInputParameter: job
              pipelinechannel--workers:
                componentInputParameter: workers
          iteratorPolicy:
            parallelismLimit: 4
          parameterIterator:
            itemInput: pipelinechannel--workers-loop-item
            items:
              inputParameter: pipelinechannel--workers
          taskInfo:
            name: for-loop-2
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
  comp-invert:
    executorLabel: exec-invert
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers`.
          parameterType: STRING
  comp-invert-shards:
    dag:
      tasks:
        for-loop-1:
          componentRef:
            name: comp-for-loop-1
          inputs:
            parameters:
              pipelinechannel--job:
                componentInputParameter: job
              pipelinechannel--workers:
                componentInputParameter: workers
          iteratorPolicy:
            parallelismLimit: 4
          parameterIterator:
            itemInput: pipelinechannel--workers-loop-item
            items:
              inputParameter: pipelinechannel--workers
          taskInfo:
            name: for-loop-1
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
  comp-list-workers:
    executorLabel: exec-list-workers
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        step:
          defaultValue: generate
          description: '`extract`, or `generate` for the workers that `invert` and
            `generate` share.'
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-list-workers-2:
    executorLabel: exec-list-workers-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        step:
          defaultValue: generate
          description: '`extract`, or `generate` for the workers that `invert` and
            `generate` share.'
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-prepare:
    executorLabel: exec-prepare
    inputDefinitions:
      parameters:
        base:
          defaultValue: auto
          description: The public base model, or `auto` to read it from the target's
            tags.
          isOptional: true
          parameterType: STRING
        holdout:
          defaultValue: auto
          description: The directory of holdout images, or `auto` to read it from
            the tags or else use replicas.
          isOptional: true
          parameterType: STRING
        members:
          defaultValue: auto
          description: The directory of training images, or `auto` to read it from
            the tags.
          isOptional: true
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        settings:
          defaultValue: '{}'
          description: Audit settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
        target:
          description: The fine-tuned model, or `later` if `add_target` sets it.
          parameterType: STRING
        workers:
          defaultValue: 4.0
          description: The maximum number of pods among which the shards are divided.
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-publish:
    executorLabel: exec-publish
    inputDefinitions:
      parameters:
        job:
          description: The job from `reevaluate`.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        roc:
          artifactType:
            schemaTitle: system.ClassificationMetrics
            schemaVersion: 0.0.1
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: STRING
  comp-query-references:
    executorLabel: exec-query-references
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `query_workers` from `escalate`.
          parameterType: STRING
  comp-query-references-shards:
    dag:
      tasks:
        for-loop-5:
          componentRef:
            name: comp-for-loop-5
          inputs:
            parameters:
              pipelinechannel--job:
                componentInputParameter: job
              pipelinechannel--workers:
                componentInputParameter: workers
          iteratorPolicy:
            parallelismLimit: 4
          parameterIterator:
            itemInput: pipelinechannel--workers-loop-item
            items:
              inputParameter: pipelinechannel--workers
          taskInfo:
            name: for-loop-5
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
  comp-reevaluate:
    executorLabel: exec-reevaluate
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-score:
    executorLabel: exec-score
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-train-references:
    executorLabel: exec-train-references
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `training_workers` from `escalate`.
          parameterType: STRING
  comp-train-references-shards:
    dag:
      tasks:
        for-loop-4:
          componentRef:
            name: comp-for-loop-4
          inputs:
            parameters:
              pipelinechannel--job:
                componentInputParameter: job
              pipelinechannel--workers:
                componentInputParameter: workers
          iteratorPolicy:
            parallelismLimit: 4
          parameterIterator:
            itemInput: pipelinechannel--workers-loop-item
            items:
              inputParameter: pipelinechannel--workers
          taskInfo:
            name: for-loop-4
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-escalate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - escalate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef escalate(job: str) -> NamedTuple(\"\
          Workers\", [(\"training_workers\", list[str]), (\"query_workers\", list[str])]):\
          \  # type: ignore[valid-type]\n    \"\"\"Decide whether the audit needs\
          \ its second stage. After a clear fail, both lists of workers are empty.\n\
          \n    Args:\n        job: The job from `evaluate`.\n\n    Returns:\n   \
          \     training_workers: The items of a `dsl.ParallelFor` over `train_references`.\n\
          \        query_workers: The items of a `dsl.ParallelFor` over `query_references`.\n\
          \    \"\"\"\n    from noiseprobe.jobs import escalate_job\n\n    return\
          \ escalate_job(job)\n\n"
        image: noiseprobe:0.2.0
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef evaluate(job: str) -> str:\n   \
          \ \"\"\"Compute the statistics, the distribution shift controls and the\
          \ verdict of the first stage.\n\n    Args:\n        job: The job from `score`.\n\
          \n    Returns:\n        The same job.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import evaluate_job\n\n    return evaluate_job(job)\n\n"
        image: noiseprobe:0.2.0
    exec-extract:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - extract
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef extract(job: str, worker: str) ->\
          \ None:\n    \"\"\"Draw one worker's samples for the search for copies.\
          \ Run it on a GPU, after every `generate` task.\n\n    Args:\n        job:\
          \ The job from `prepare` or `add_target`.\n        worker: A worker ID from\
          \ `list_workers` with the step `extract`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import run_extraction_worker\n\n    run_extraction_worker(job, worker)\n\
          \n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-gate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef gate(verdict: str) -> None:\n  \
          \  \"\"\"Fail the run unless the verdict is `pass`.\n\n    Args:\n     \
          \   verdict: The verdict from `publish`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import enforce_verdict\n\n    enforce_verdict(verdict)\n\n"
        image: noiseprobe:0.2.0
    exec-generate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - generate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef generate(job: str, worker: str)\
          \ -> None:\n    \"\"\"Query the target and the base model on one worker's\
          \ shards. Run it on a GPU, after every `invert` task.\n\n    Args:\n   \
          \     job: The job from `prepare` or `add_target`.\n        worker: A worker\
          \ ID from `list_workers`.\n    \"\"\"\n    from noiseprobe.jobs import run_generation_worker\n\
          \n    run_generation_worker(job, worker)\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-invert:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - invert
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef invert(job: str, worker: str) ->\
          \ None:\n    \"\"\"Invert one worker's shards to noise with the base model.\
          \ Run it on a GPU.\n\n    Args:\n        job: The job from `prepare`.\n\
          \        worker: A worker ID from `list_workers`.\n    \"\"\"\n    from\
          \ noiseprobe.jobs import run_inversion_worker\n\n    run_inversion_worker(job,\
          \ worker)\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-list-workers:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - list_workers
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef list_workers(job: str, step: str\
          \ = \"generate\") -> list[str]:\n    \"\"\"List the workers among which\
          \ a job's shards are divided.\n\n    Args:\n        job: The job from `prepare`\
          \ or `add_target`.\n        step: `extract`, or `generate` for the workers\
          \ that `invert` and `generate` share.\n\n    Returns:\n        At least\
          \ one worker ID, as the items of a `dsl.ParallelFor` over `invert`, `generate`\
          \ or `extract`.\n    \"\"\"\n    from noiseprobe.jobs import list_worker_ids\n\
          \n    return list_worker_ids(job, step)\n\n"
        image: noiseprobe:0.2.0
    exec-list-workers-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - list_workers
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef list_workers(job: str, step: str\
          \ = \"generate\") -> list[str]:\n    \"\"\"List the workers among which\
          \ a job's shards are divided.\n\n    Args:\n        job: The job from `prepare`\
          \ or `add_target`.\n        step: `extract`, or `generate` for the workers\
          \ that `invert` and `generate` share.\n\n    Returns:\n        At least\
          \ one worker ID, as the items of a `dsl.ParallelFor` over `invert`, `generate`\
          \ or `extract`.\n    \"\"\"\n    from noiseprobe.jobs import list_worker_ids\n\
          \n    return list_worker_ids(job, step)\n\n"
        image: noiseprobe:0.2.0
    exec-prepare:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - prepare
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef prepare(\n    pipeline_run: str,\n\
          \    target: str,\n    base: str = \"auto\",\n    members: str = \"auto\"\
          ,\n    holdout: str = \"auto\",\n    settings: str = \"{}\",\n    workers:\
          \ int = 4,\n) -> str:\n    \"\"\"Resolve the models, write the images to\
          \ shards, and run every check that needs no GPU.\n\n    Args:\n        pipeline_run:\
          \ The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n        target:\
          \ The fine-tuned model, or `later` if `add_target` sets it.\n        base:\
          \ The public base model, or `auto` to read it from the target's tags.\n\
          \        members: The directory of training images, or `auto` to read it\
          \ from the tags.\n        holdout: The directory of holdout images, or `auto`\
          \ to read it from the tags or else use replicas.\n        settings: Audit\
          \ settings as YAML, or the s3:// URI of a YAML file.\n        workers: The\
          \ maximum number of pods among which the shards are divided.\n\n    Returns:\n\
          \        The job: a reference into the store, which the subsequent steps\
          \ take as input.\n    \"\"\"\n    from noiseprobe.jobs import prepare_job\n\
          \n    return prepare_job(pipeline_run, workers, settings, base=base, target=target,\
          \ members=members, holdout=holdout)\n\n"
        image: noiseprobe:0.2.0
    exec-publish:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - publish
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef publish(\n    job: str,\n    summary:\
          \ Output[Markdown],\n    report: Output[HTML],\n    metrics: Output[Metrics],\n\
          \    roc: Output[ClassificationMetrics],\n) -> str:\n    \"\"\"Write the\
          \ report and the MLflow run. It succeeds for any verdict, because a failed\
          \ task loses its artifacts.\n\n    Args:\n        job: The job from `reevaluate`.\n\
          \        summary: A short summary of the verdict.\n        report: The full\
          \ report. Like the other artifacts, it contains only aggregates.\n     \
          \   metrics: The AUCs and true-positive rates.\n        roc: The ROC curve\
          \ of the strongest attack.\n\n    Returns:\n        `pass`, `fail` or `inconclusive`.\
          \ A scheduled audit can also return `error`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import publish_job_artifacts\n\n    return publish_job_artifacts(job,\
          \ summary, report, metrics, roc)\n\n"
        image: noiseprobe:0.2.0
    exec-query-references:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - query_references
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef query_references(job: str, worker:\
          \ str) -> None:\n    \"\"\"Query the second stage's models on one worker's\
          \ shards. Run it on a GPU, after every `train_references` task.\n\n    Args:\n\
          \        job: The job from `evaluate`.\n        worker: An item of `query_workers`\
          \ from `escalate`.\n    \"\"\"\n    from noiseprobe.jobs import run_reference_query_worker\n\
          \n    run_reference_query_worker(job, worker)\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-reevaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - reevaluate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef reevaluate(job: str) -> str:\n \
          \   \"\"\"Compute the final verdict from the attacks of both stages. Run\
          \ it after every `query_references` task.\n\n    Args:\n        job: The\
          \ job from `evaluate`.\n\n    Returns:\n        The same job.\n    \"\"\"\
          \n    from noiseprobe.jobs import reevaluate_job\n\n    return reevaluate_job(job)\n\
          \n"
        image: noiseprobe:0.2.0
    exec-score:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - score
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef score(job: str) -> str:\n    \"\"\
          \"Score every image, search for copies and check the model outputs. Run\
          \ it after every `extract` task.\n\n    Args:\n        job: The job from\
          \ `prepare` or `add_target`.\n\n    Returns:\n        The same job.\n  \
          \  \"\"\"\n    from noiseprobe.jobs import score_job\n\n    return score_job(job)\n\
          \n"
        image: noiseprobe:0.2.0
    exec-train-references:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_references
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef train_references(job: str, worker:\
          \ str) -> None:\n    \"\"\"Train a group of reference models or replicas,\
          \ or the positive control's model. Run it on a GPU; a retry resumes.\n\n\
          \    Args:\n        job: The job from `evaluate`.\n        worker: An item\
          \ of `training_workers` from `escalate`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import run_reference_training_worker\n\n    run_reference_training_worker(job,\
          \ worker)\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
pipelineInfo:
  description: Test whether an attacker can infer which images a model was trained
    on. The run fails unless it passes.
  name: noiseprobe-audit
root:
  dag:
    tasks:
      escalate:
        cachingOptions: {}
        componentRef:
          name: comp-escalate
        dependentTasks:
        - evaluate
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate
        taskInfo:
          name: escalate
      evaluate:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate
        dependentTasks:
        - score
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: score
        taskInfo:
          name: evaluate
      extract-shards:
        cachingOptions: {}
        componentRef:
          name: comp-extract-shards
        dependentTasks:
        - generate-shards
        - list-workers-2
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers-2
        taskInfo:
          name: extract-shards
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - publish
        inputs:
          parameters:
            verdict:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: publish
        taskInfo:
          name: gate
      generate-shards:
        cachingOptions: {}
        componentRef:
          name: comp-generate-shards
        dependentTasks:
        - invert-shards
        - list-workers
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: generate-shards
      invert-shards:
        cachingOptions: {}
        componentRef:
          name: comp-invert-shards
        dependentTasks:
        - list-workers
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: invert-shards
      list-workers:
        cachingOptions: {}
        componentRef:
          name: comp-list-workers
        dependentTasks:
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
        taskInfo:
          name: list-workers
      list-workers-2:
        cachingOptions: {}
        componentRef:
          name: comp-list-workers-2
        dependentTasks:
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            step:
              runtimeValue:
                constant: extract
        taskInfo:
          name: list-workers-2
      prepare:
        cachingOptions: {}
        componentRef:
          name: comp-prepare
        inputs:
          parameters:
            base:
              componentInputParameter: base
            holdout:
              componentInputParameter: holdout
            members:
              componentInputParameter: members
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            settings:
              componentInputParameter: settings
            target:
              componentInputParameter: target
            workers:
              runtimeValue:
                constant: 4.0
        taskInfo:
          name: prepare
      publish:
        cachingOptions: {}
        componentRef:
          name: comp-publish
        dependentTasks:
        - reevaluate
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: reevaluate
        taskInfo:
          name: publish
      query-references-shards:
        cachingOptions: {}
        componentRef:
          name: comp-query-references-shards
        dependentTasks:
        - escalate
        - evaluate
        - train-references-shards
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate
            workers:
              taskOutputParameter:
                outputParameterKey: query_workers
                producerTask: escalate
        taskInfo:
          name: query-references-shards
      reevaluate:
        cachingOptions: {}
        componentRef:
          name: comp-reevaluate
        dependentTasks:
        - evaluate
        - query-references-shards
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate
        taskInfo:
          name: reevaluate
      score:
        cachingOptions: {}
        componentRef:
          name: comp-score
        dependentTasks:
        - extract-shards
        - prepare
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
        taskInfo:
          name: score
      train-references-shards:
        cachingOptions: {}
        componentRef:
          name: comp-train-references-shards
        dependentTasks:
        - escalate
        - evaluate
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate
            workers:
              taskOutputParameter:
                outputParameterKey: training_workers
                producerTask: escalate
        taskInfo:
          name: train-references-shards
  inputDefinitions:
    parameters:
      base:
        defaultValue: auto
        description: The public model that it was fine-tuned from, or `auto` to read
          it from a registered version's tags.
        isOptional: true
        parameterType: STRING
      holdout:
        defaultValue: auto
        description: The s3:// directory of images that it was not trained on, or
          `auto` for the tags or replicas.
        isOptional: true
        parameterType: STRING
      members:
        defaultValue: auto
        description: The s3:// directory of its training images, or `auto` to read
          it from the tags.
        isOptional: true
        parameterType: STRING
      settings:
        defaultValue: '{}'
        description: 'Audit settings as YAML, such as {exposure: api, group_by: person},
          or a YAML file''s s3:// URI.'
        isOptional: true
        parameterType: STRING
      target:
        description: 'The fine-tuned model: models:/NAME@ALIAS, models:/NAME/NUMBER,
          runs:/ID/model, s3://... or a Hub ID.

          Further adapters follow ` + `.'
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-escalate:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-evaluate:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-extract:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 8Gi
            volumeName: shm
          nodeSelector:
            labels:
              nvidia.com/gpu.present: 'true'
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-gate:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-generate:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 8Gi
            volumeName: shm
          nodeSelector:
            labels:
              nvidia.com/gpu.present: 'true'
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-invert:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 8Gi
            volumeName: shm
          nodeSelector:
            labels:
              nvidia.com/gpu.present: 'true'
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-list-workers:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-list-workers-2:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-prepare:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-publish:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-query-references:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 8Gi
            volumeName: shm
          nodeSelector:
            labels:
              nvidia.com/gpu.present: 'true'
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-reevaluate:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-score:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
        exec-train-references:
          configMapAsEnv:
          - configMapName: noiseprobe
            configMapNameParameter:
              runtimeValue:
                constant: noiseprobe
            keyToEnv:
            - configMapKey: NOISEPROBE_STORE
              envVar: NOISEPROBE_STORE
            - configMapKey: NOISEPROBE_S3_ENDPOINT
              envVar: NOISEPROBE_S3_ENDPOINT
            - configMapKey: NOISEPROBE_S3_REGION
              envVar: NOISEPROBE_S3_REGION
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 8Gi
            volumeName: shm
          nodeSelector:
            labels:
              nvidia.com/gpu.present: 'true'
          podMetadata:
            labels:
              noiseprobe/step: 'true'
          secretAsEnv:
          - keyToEnv:
            - envVar: NOISEPROBE_S3_ACCESS_KEY
              secretKey: NOISEPROBE_S3_ACCESS_KEY
            - envVar: NOISEPROBE_S3_SECRET_KEY
              secretKey: NOISEPROBE_S3_SECRET_KEY
            optional: false
            secretName: noiseprobe-s3
            secretNameParameter:
              runtimeValue:
                constant: noiseprobe-s3
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
