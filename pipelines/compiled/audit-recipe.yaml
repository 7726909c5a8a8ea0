# PIPELINE DEFINITION
# Name: noiseprobe-audit-recipe
# Description: Audit the versions that lack a current audit, and pool all into one verdict. The run fails unless it passes.
# Inputs:
#    models: str
#    settings: str [Default: '{}']
components:
  comp-audit-version:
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
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
              workers:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: list-workers-2
          taskInfo:
            name: extract-shards
        generate-shards:
          cachingOptions: {}
          componentRef:
            name: comp-generate-shards
          dependentTasks:
          - invert-shards
          - list-workers
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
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
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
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
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
          taskInfo:
            name: list-workers
        list-workers-2:
          cachingOptions: {}
          componentRef:
            name: comp-list-workers-2
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
              step:
                runtimeValue:
                  constant: extract
          taskInfo:
            name: list-workers-2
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
          inputs:
            parameters:
              job:
                componentInputParameter: prepared_job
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
        prepared_job:
          parameterType: STRING
  comp-audit-versions:
    dag:
      tasks:
        for-loop-3:
          componentRef:
            name: comp-for-loop-3
          inputs:
            parameters:
              pipelinechannel--jobs:
                componentInputParameter: jobs
          iteratorPolicy:
            parallelismLimit: 1
          parameterIterator:
            itemInput: pipelinechannel--jobs-loop-item
            items:
              inputParameter: pipelinechannel--jobs
          taskInfo:
            name: for-loop-3
    inputDefinitions:
      parameters:
        jobs:
          parameterType: LIST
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
  comp-find-new-models:
    executorLabel: exec-find-new-models
    inputDefinitions:
      parameters:
        models:
          defaultValue: '*'
          description: A glob pattern for the names of registered models, such as
            `faces-*`.
          isOptional: true
          parameterType: STRING
        needs_outputs:
          defaultValue: false
          description: Whether to audit a version again if the store lacks the outputs
            of its audit, which `pool` reads.
          isOptional: true
          parameterType: BOOLEAN
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        settings:
          defaultValue: '{}'
          description: Audit settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
        workers:
          defaultValue: 4.0
          description: The maximum number of pods among which the shards of one audit
            are divided.
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
      parameters:
        Output:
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
  comp-for-loop-3:
    dag:
      tasks:
        audit-version:
          cachingOptions: {}
          componentRef:
            name: comp-audit-version
          inputs:
            parameters:
              prepared_job:
                componentInputParameter: pipelinechannel--jobs-loop-item
          taskInfo:
            name: audit-version
    inputDefinitions:
      parameters:
        pipelinechannel--jobs:
          parameterType: LIST
        pipelinechannel--jobs-loop-item:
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
  comp-pool:
    executorLabel: exec-pool
    inputDefinitions:
      parameters:
        models:
          description: A glob pattern for the names of registered models, such as
            `customer-*`.
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        settings:
          defaultValue: '{}'
          description: The settings of the audits, as YAML or the s3:// URI of a YAML
            file.
          isOptional: true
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
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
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
    exec-find-new-models:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - find_new_models
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef find_new_models(\n    pipeline_run:\
          \ str,\n    summary: Output[Markdown],\n    models: str = \"*\",\n    settings:\
          \ str = \"{}\",\n    workers: int = 4,\n    needs_outputs: bool = False,\n\
          ) -> list[str]:\n    \"\"\"Prepare an audit of each registered version that\
          \ has no verdict for the current data and policy.\n\n    Args:\n       \
          \ pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        summary: A table with the state of each version.\n        models:\
          \ A glob pattern for the names of registered models, such as `faces-*`.\n\
          \        settings: Audit settings as YAML, or the s3:// URI of a YAML file.\n\
          \        workers: The maximum number of pods among which the shards of one\
          \ audit are divided.\n        needs_outputs: Whether to audit a version\
          \ again if the store lacks the outputs of its audit, which `pool` reads.\n\
          \n    Returns:\n        The jobs. The list is empty if no version needs\
          \ an audit.\n    \"\"\"\n    from noiseprobe.jobs import prepare_new_models\n\
          \n    return prepare_new_models(pipeline_run, workers, models, settings,\
          \ summary.path, needs_outputs=needs_outputs)\n\n"
        image: noiseprobe:0.2.0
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
    exec-pool:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - pool
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef pool(\n    pipeline_run: str,\n\
          \    models: str,\n    summary: Output[Markdown],\n    report: Output[HTML],\n\
          \    metrics: Output[Metrics],\n    settings: str = \"{}\",\n) -> str:\n\
          \    \"\"\"Combine the audits of registered versions into a verdict on their\
          \ recipe. Run it after those audits.\n\n    Args:\n        pipeline_run:\
          \ The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n        models:\
          \ A glob pattern for the names of registered models, such as `customer-*`.\n\
          \        summary: A short summary of the verdict.\n        report: The full\
          \ report. Like the other artifacts, it contains only aggregates.\n     \
          \   metrics: The AUCs, true-positive rates and numbers of copies.\n    \
          \    settings: The settings of the audits, as YAML or the s3:// URI of a\
          \ YAML file.\n\n    Returns:\n        `pass`, `fail` or `inconclusive`.\n\
          \    \"\"\"\n    from noiseprobe.jobs import pool_registered_models\n\n\
          \    return pool_registered_models(pipeline_run, models, settings, summary,\
          \ report, metrics)\n\n"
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
  description: Audit the versions that lack a current audit, and pool all into one
    verdict. The run fails unless it passes.
  name: noiseprobe-audit-recipe
root:
  dag:
    tasks:
      audit-versions:
        cachingOptions: {}
        componentRef:
          name: comp-audit-versions
        dependentTasks:
        - find-new-models
        inputs:
          parameters:
            jobs:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: find-new-models
        taskInfo:
          name: audit-versions
      find-new-models:
        cachingOptions: {}
        componentRef:
          name: comp-find-new-models
        inputs:
          parameters:
            models:
              componentInputParameter: models
            needs_outputs:
              runtimeValue:
                constant: true
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            settings:
              componentInputParameter: settings
            workers:
              runtimeValue:
                constant: 4.0
        taskInfo:
          name: find-new-models
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - pool
        inputs:
          parameters:
            verdict:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: pool
        taskInfo:
          name: gate
      pool:
        cachingOptions: {}
        componentRef:
          name: comp-pool
        dependentTasks:
        - audit-versions
        inputs:
          parameters:
            models:
              componentInputParameter: models
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            settings:
              componentInputParameter: settings
        taskInfo:
          name: pool
  inputDefinitions:
    parameters:
      models:
        description: A glob pattern for the registered models that were trained with
          the recipe, such as customer-*.
        parameterType: STRING
      settings:
        defaultValue: '{}'
        description: 'Audit settings as YAML, such as {exposure: prompt}, or a YAML
          file''s s3:// URI.'
        isOptional: true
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
        exec-find-new-models:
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
        exec-pool:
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
