# PIPELINE DEFINITION
# Name: noiseprobe-harden
# Description: Search defenses, and register the most useful model that passes. The run fails if none does.
# Inputs:
#    base: str [Default: 'CompVis/stable-diffusion-v1-4']
#    budget: int [Default: 6.0]
#    data: str
#    model_name: str [Default: 'noiseprobe-hardened']
#    settings: str [Default: '{}']
components:
  comp-conclude-search:
    executorLabel: exec-conclude-search
    inputDefinitions:
      parameters:
        job:
          description: The output of `prepare_search`, all of whose candidates are
            finished.
          parameterType: STRING
    outputDefinitions:
      artifacts:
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
  comp-for-loop-7:
    dag:
      tasks:
        train-candidate:
          cachingOptions: {}
          componentRef:
            name: comp-train-candidate-2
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
            name: train-candidate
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
  comp-list-candidates:
    executorLabel: exec-list-candidates
    inputDefinitions:
      parameters:
        job:
          description: The output of `prepare_search`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-prepare-search:
    executorLabel: exec-prepare-search
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        budget:
          description: The most candidates to train.
          parameterType: NUMBER_INTEGER
        data:
          description: The directory of all the images.
          parameterType: STRING
        model_name:
          description: The name under which the model that passes is registered in
            MLflow.
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        settings:
          defaultValue: '{}'
          description: Further settings of `harden` as YAML, or the s3:// URI of a
            YAML file.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-train-candidate:
    executorLabel: exec-train-candidate
    inputDefinitions:
      parameters:
        job:
          description: The output of `prepare_search`.
          parameterType: STRING
        worker:
          defaultValue: '0'
          description: An index from `list_candidates`, or 0 for the undefended model,
            which must be trained first.
          isOptional: true
          parameterType: STRING
  comp-train-candidate-2:
    executorLabel: exec-train-candidate-2
    inputDefinitions:
      parameters:
        job:
          description: The output of `prepare_search`.
          parameterType: STRING
        worker:
          defaultValue: '0'
          description: An index from `list_candidates`, or 0 for the undefended model,
            which must be trained first.
          isOptional: true
          parameterType: STRING
  comp-train-candidate-shards:
    dag:
      tasks:
        for-loop-7:
          componentRef:
            name: comp-for-loop-7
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
            name: for-loop-7
    inputDefinitions:
      parameters:
        job:
          parameterType: STRING
        workers:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-conclude-search:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - conclude_search
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef conclude_search(job: str, summary:\
          \ Output[Markdown], report: Output[HTML]) -> str:\n    \"\"\"Run the final\
          \ audits of `harden`, and register the most useful candidate that passes.\
          \ Run it on a GPU.\n\n    Args:\n        job: The output of `prepare_search`,\
          \ all of whose candidates are finished.\n        summary: The outcome and\
          \ the table of candidates.\n        report: The same with the plot of leak\
          \ against utility. Both contain only aggregates.\n\n    Returns:\n     \
          \   `pass`, `fail` or `inconclusive`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import conclude_search_job\n\n    return conclude_search_job(job, summary,\
          \ report)\n\n"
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
    exec-list-candidates:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - list_candidates
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef list_candidates(job: str) -> list[str]:\n\
          \    \"\"\"List the defended candidates of `harden`. Run it after the undefended\
          \ model, which sets their training length.\n\n    Args:\n        job: The\
          \ output of `prepare_search`.\n    \"\"\"\n    from noiseprobe.jobs import\
          \ list_candidate_ids\n\n    return list_candidate_ids(job)\n\n"
        image: noiseprobe:0.2.0
    exec-prepare-search:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - prepare_search
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef prepare_search(pipeline_run: str,\
          \ base: str, data: str, model_name: str, budget: int, settings: str = \"\
          {}\") -> str:\n    \"\"\"Validate the inputs of `harden`, and split its\
          \ images into those of the search and those of the final audit.\n\n    Args:\n\
          \        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        base: The public base model.\n        data: The directory of all\
          \ the images.\n        model_name: The name under which the model that passes\
          \ is registered in MLflow.\n        budget: The most candidates to train.\n\
          \        settings: Further settings of `harden` as YAML, or the s3:// URI\
          \ of a YAML file.\n\n    Returns:\n        The reference of the search's\
          \ job.\n    \"\"\"\n    from noiseprobe.jobs import prepare_search_job\n\
          \n    return prepare_search_job(pipeline_run, base, data, model_name, int(budget),\
          \ settings)\n\n"
        image: noiseprobe:0.2.0
    exec-train-candidate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_candidate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef train_candidate(job: str, worker:\
          \ str = \"0\") -> None:\n    \"\"\"Train one candidate of `harden`, and\
          \ audit it on the search split. Run it on a GPU; a retry resumes.\n\n  \
          \  Args:\n        job: The output of `prepare_search`.\n        worker:\
          \ An index from `list_candidates`, or 0 for the undefended model, which\
          \ must be trained first.\n    \"\"\"\n    from noiseprobe.jobs import run_candidate_trial\n\
          \n    run_candidate_trial(job, int(worker))\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-train-candidate-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_candidate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef train_candidate(job: str, worker:\
          \ str = \"0\") -> None:\n    \"\"\"Train one candidate of `harden`, and\
          \ audit it on the search split. Run it on a GPU; a retry resumes.\n\n  \
          \  Args:\n        job: The output of `prepare_search`.\n        worker:\
          \ An index from `list_candidates`, or 0 for the undefended model, which\
          \ must be trained first.\n    \"\"\"\n    from noiseprobe.jobs import run_candidate_trial\n\
          \n    run_candidate_trial(job, int(worker))\n\n"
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
  description: Search defenses, and register the most useful model that passes. The
    run fails if none does.
  name: noiseprobe-harden
root:
  dag:
    tasks:
      conclude-search:
        cachingOptions: {}
        componentRef:
          name: comp-conclude-search
        dependentTasks:
        - prepare-search
        - train-candidate-shards
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare-search
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: conclude-search
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - conclude-search
        inputs:
          parameters:
            verdict:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: conclude-search
        taskInfo:
          name: gate
      list-candidates:
        cachingOptions: {}
        componentRef:
          name: comp-list-candidates
        dependentTasks:
        - prepare-search
        - train-candidate
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare-search
        taskInfo:
          name: list-candidates
      prepare-search:
        cachingOptions: {}
        componentRef:
          name: comp-prepare-search
        inputs:
          parameters:
            base:
              componentInputParameter: base
            budget:
              componentInputParameter: budget
            data:
              componentInputParameter: data
            model_name:
              componentInputParameter: model_name
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            settings:
              componentInputParameter: settings
        taskInfo:
          name: prepare-search
      train-candidate:
        cachingOptions: {}
        componentRef:
          name: comp-train-candidate
        dependentTasks:
        - prepare-search
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare-search
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: train undefended
      train-candidate-shards:
        cachingOptions: {}
        componentRef:
          name: comp-train-candidate-shards
        dependentTasks:
        - list-candidates
        - prepare-search
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare-search
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-candidates
        taskInfo:
          name: train-candidate-shards
  inputDefinitions:
    parameters:
      base:
        defaultValue: CompVis/stable-diffusion-v1-4
        description: 'The public base model: a Hub ID, s3://... or models:/...'
        isOptional: true
        parameterType: STRING
      budget:
        defaultValue: 6.0
        description: The most candidates to train, including the undefended one.
        isOptional: true
        parameterType: NUMBER_INTEGER
      data:
        description: The s3:// directory of all the images, with their captions. A
          pass needs at least about 750.
        parameterType: STRING
      model_name:
        defaultValue: noiseprobe-hardened
        description: The name under which the model that passes is registered in MLflow.
        isOptional: true
        parameterType: STRING
      settings:
        defaultValue: '{}'
        description: 'Training and audit settings as YAML, such as {lora_rank: 8,
          group_by: person}, or an s3:// URI.'
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-conclude-search:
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
        exec-list-candidates:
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
        exec-prepare-search:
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
        exec-train-candidate:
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
        exec-train-candidate-2:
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
