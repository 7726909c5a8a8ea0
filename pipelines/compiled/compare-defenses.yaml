# PIPELINE DEFINITION
# Name: noiseprobe-compare-defenses
# Description: Fine-tune on one split with no defense, augment, ss-e and ss-e+augment, and compare the four audits.
# Inputs:
#    base: str [Default: 'CompVis/stable-diffusion-v1-4']
#    data: str
#    holdout_fraction: float [Default: 0.5]
#    model_name: str [Default: 'noiseprobe-defenses']
#    settings: str [Default: '{}']
#    training: str [Default: '{}']
components:
  comp-add-target:
    executorLabel: exec-add-target
    inputDefinitions:
      parameters:
        job:
          description: A job from `prepare` with the target `later`. Several targets
            can share it and its inversions.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        target:
          description: The fine-tuned model.
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-add-target-2:
    executorLabel: exec-add-target-2
    inputDefinitions:
      parameters:
        job:
          description: A job from `prepare` with the target `later`. Several targets
            can share it and its inversions.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        target:
          description: The fine-tuned model.
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-add-target-3:
    executorLabel: exec-add-target-3
    inputDefinitions:
      parameters:
        job:
          description: A job from `prepare` with the target `later`. Several targets
            can share it and its inversions.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        target:
          description: The fine-tuned model.
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-add-target-4:
    executorLabel: exec-add-target-4
    inputDefinitions:
      parameters:
        job:
          description: A job from `prepare` with the target `later`. Several targets
            can share it and its inversions.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        target:
          description: The fine-tuned model.
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-check-training:
    executorLabel: exec-check-training
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        defense:
          defaultValue: none
          description: '`none`, `augment`, `ss-e` or `ss-e+augment`.'
          isOptional: true
          parameterType: STRING
        model_name:
          description: The name of the registered model in MLflow.
          parameterType: STRING
        settings:
          defaultValue: '{}'
          description: Audit settings. The preprocessing settings, `seed` and `base_config`
            also apply to training.
          isOptional: true
          parameterType: STRING
        training:
          defaultValue: '{}'
          description: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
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
  comp-escalate-2:
    executorLabel: exec-escalate-2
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
  comp-escalate-3:
    executorLabel: exec-escalate-3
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
  comp-escalate-4:
    executorLabel: exec-escalate-4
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
  comp-evaluate-2:
    executorLabel: exec-evaluate-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `score`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-evaluate-3:
    executorLabel: exec-evaluate-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `score`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-evaluate-4:
    executorLabel: exec-evaluate-4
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
  comp-extract-2:
    executorLabel: exec-extract-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers` with the step `extract`.
          parameterType: STRING
  comp-extract-3:
    executorLabel: exec-extract-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers` with the step `extract`.
          parameterType: STRING
  comp-extract-4:
    executorLabel: exec-extract-4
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
  comp-extract-shards-2:
    dag:
      tasks:
        for-loop-6:
          componentRef:
            name: comp-for-loop-6-2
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
  comp-extract-shards-3:
    dag:
      tasks:
        for-loop-6:
          componentRef:
            name: comp-for-loop-6-3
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
  comp-extract-shards-4:
    dag:
      tasks:
        for-loop-6:
          componentRef:
            name: comp-for-loop-6-4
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
  comp-finetune:
    executorLabel: exec-finetune
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        defense:
          defaultValue: none
          description: '`none`, `distill`, `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.'
          isOptional: true
          parameterType: STRING
        holdout:
          description: The directory of holdout images. It is recorded in a tag and
            never read.
          parameterType: STRING
        members:
          description: The directory of training images.
          parameterType: STRING
        model_name:
          description: The name of the registered model in MLflow.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        processes:
          defaultValue: 1.0
          description: The number of training processes, which must equal the task's
            GPU count.
          isOptional: true
          parameterType: NUMBER_INTEGER
        settings:
          defaultValue: '{}'
          description: Audit settings. The preprocessing settings, `seed` and `base_config`
            also apply to training.
          isOptional: true
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
        training:
          defaultValue: '{}'
          description: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-finetune-2:
    executorLabel: exec-finetune-2
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        defense:
          defaultValue: none
          description: '`none`, `distill`, `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.'
          isOptional: true
          parameterType: STRING
        holdout:
          description: The directory of holdout images. It is recorded in a tag and
            never read.
          parameterType: STRING
        members:
          description: The directory of training images.
          parameterType: STRING
        model_name:
          description: The name of the registered model in MLflow.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        processes:
          defaultValue: 1.0
          description: The number of training processes, which must equal the task's
            GPU count.
          isOptional: true
          parameterType: NUMBER_INTEGER
        settings:
          defaultValue: '{}'
          description: Audit settings. The preprocessing settings, `seed` and `base_config`
            also apply to training.
          isOptional: true
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
        training:
          defaultValue: '{}'
          description: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-finetune-3:
    executorLabel: exec-finetune-3
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        defense:
          defaultValue: none
          description: '`none`, `distill`, `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.'
          isOptional: true
          parameterType: STRING
        holdout:
          description: The directory of holdout images. It is recorded in a tag and
            never read.
          parameterType: STRING
        members:
          description: The directory of training images.
          parameterType: STRING
        model_name:
          description: The name of the registered model in MLflow.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        processes:
          defaultValue: 1.0
          description: The number of training processes, which must equal the task's
            GPU count.
          isOptional: true
          parameterType: NUMBER_INTEGER
        settings:
          defaultValue: '{}'
          description: Audit settings. The preprocessing settings, `seed` and `base_config`
            also apply to training.
          isOptional: true
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
        training:
          defaultValue: '{}'
          description: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-finetune-4:
    executorLabel: exec-finetune-4
    inputDefinitions:
      parameters:
        base:
          description: The public base model.
          parameterType: STRING
        defense:
          defaultValue: none
          description: '`none`, `distill`, `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.'
          isOptional: true
          parameterType: STRING
        holdout:
          description: The directory of holdout images. It is recorded in a tag and
            never read.
          parameterType: STRING
        members:
          description: The directory of training images.
          parameterType: STRING
        model_name:
          description: The name of the registered model in MLflow.
          parameterType: STRING
        parent:
          defaultValue: auto
          description: The ID of a parent MLflow run, or `auto` for none.
          isOptional: true
          parameterType: STRING
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
        processes:
          defaultValue: 1.0
          description: The number of training processes, which must equal the task's
            GPU count.
          isOptional: true
          parameterType: NUMBER_INTEGER
        settings:
          defaultValue: '{}'
          description: Audit settings. The preprocessing settings, `seed` and `base_config`
            also apply to training.
          isOptional: true
          parameterType: STRING
        title:
          description: The name of the MLflow run that the training and its audit
            share.
          parameterType: STRING
        training:
          defaultValue: '{}'
          description: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-finish-comparison:
    executorLabel: exec-finish-comparison
    inputDefinitions:
      parameters:
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
          parameterType: STRING
    outputDefinitions:
      artifacts:
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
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
  comp-for-loop-2-2:
    dag:
      tasks:
        generate:
          cachingOptions: {}
          componentRef:
            name: comp-generate-2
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
  comp-for-loop-2-3:
    dag:
      tasks:
        generate:
          cachingOptions: {}
          componentRef:
            name: comp-generate-3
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
  comp-for-loop-2-4:
    dag:
      tasks:
        generate:
          cachingOptions: {}
          componentRef:
            name: comp-generate-4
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
  comp-for-loop-4-2:
    dag:
      tasks:
        train-references:
          cachingOptions: {}
          componentRef:
            name: comp-train-references-2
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
  comp-for-loop-4-3:
    dag:
      tasks:
        train-references:
          cachingOptions: {}
          componentRef:
            name: comp-train-references-3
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
  comp-for-loop-4-4:
    dag:
      tasks:
        train-references:
          cachingOptions: {}
          componentRef:
            name: comp-train-references-4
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
  comp-for-loop-5-2:
    dag:
      tasks:
        query-references:
          cachingOptions: {}
          componentRef:
            name: comp-query-references-2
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
  comp-for-loop-5-3:
    dag:
      tasks:
        query-references:
          cachingOptions: {}
          componentRef:
            name: comp-query-references-3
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
  comp-for-loop-5-4:
    dag:
      tasks:
        query-references:
          cachingOptions: {}
          componentRef:
            name: comp-query-references-4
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
  comp-for-loop-6-2:
    dag:
      tasks:
        extract:
          cachingOptions: {}
          componentRef:
            name: comp-extract-2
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
  comp-for-loop-6-3:
    dag:
      tasks:
        extract:
          cachingOptions: {}
          componentRef:
            name: comp-extract-3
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
  comp-for-loop-6-4:
    dag:
      tasks:
        extract:
          cachingOptions: {}
          componentRef:
            name: comp-extract-4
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
  comp-generate-2:
    executorLabel: exec-generate-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers`.
          parameterType: STRING
  comp-generate-3:
    executorLabel: exec-generate-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
        worker:
          description: A worker ID from `list_workers`.
          parameterType: STRING
  comp-generate-4:
    executorLabel: exec-generate-4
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
  comp-generate-shards-2:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2-2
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
  comp-generate-shards-3:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2-3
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
  comp-generate-shards-4:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2-4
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
  comp-list-workers-3:
    executorLabel: exec-list-workers-3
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
  comp-list-workers-4:
    executorLabel: exec-list-workers-4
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
  comp-list-workers-5:
    executorLabel: exec-list-workers-5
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
  comp-publish-2:
    executorLabel: exec-publish-2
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
  comp-publish-3:
    executorLabel: exec-publish-3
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
  comp-publish-4:
    executorLabel: exec-publish-4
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
  comp-query-references-2:
    executorLabel: exec-query-references-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `query_workers` from `escalate`.
          parameterType: STRING
  comp-query-references-3:
    executorLabel: exec-query-references-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `query_workers` from `escalate`.
          parameterType: STRING
  comp-query-references-4:
    executorLabel: exec-query-references-4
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
  comp-query-references-shards-2:
    dag:
      tasks:
        for-loop-5:
          componentRef:
            name: comp-for-loop-5-2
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
  comp-query-references-shards-3:
    dag:
      tasks:
        for-loop-5:
          componentRef:
            name: comp-for-loop-5-3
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
  comp-query-references-shards-4:
    dag:
      tasks:
        for-loop-5:
          componentRef:
            name: comp-for-loop-5-4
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
  comp-reevaluate-2:
    executorLabel: exec-reevaluate-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-reevaluate-3:
    executorLabel: exec-reevaluate-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-reevaluate-4:
    executorLabel: exec-reevaluate-4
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
  comp-score-2:
    executorLabel: exec-score-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-score-3:
    executorLabel: exec-score-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-score-4:
    executorLabel: exec-score-4
    inputDefinitions:
      parameters:
        job:
          description: The job from `prepare` or `add_target`.
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-split:
    executorLabel: exec-split
    inputDefinitions:
      parameters:
        data:
          description: The directory of images, or `demo` for 100 sample faces.
          parameterType: STRING
        holdout_fraction:
          defaultValue: 0.5
          description: The fraction of the images to hold out.
          isOptional: true
          parameterType: NUMBER_DOUBLE
        settings:
          defaultValue: '{}'
          description: Audit settings, of which `group_by`, `seed` and `plain_folders`
            apply.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      parameters:
        holdout:
          parameterType: STRING
        members:
          parameterType: STRING
  comp-start-comparison:
    executorLabel: exec-start-comparison
    inputDefinitions:
      parameters:
        pipeline_run:
          description: 'The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.'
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
  comp-train-references-2:
    executorLabel: exec-train-references-2
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `training_workers` from `escalate`.
          parameterType: STRING
  comp-train-references-3:
    executorLabel: exec-train-references-3
    inputDefinitions:
      parameters:
        job:
          description: The job from `evaluate`.
          parameterType: STRING
        worker:
          description: An item of `training_workers` from `escalate`.
          parameterType: STRING
  comp-train-references-4:
    executorLabel: exec-train-references-4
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
  comp-train-references-shards-2:
    dag:
      tasks:
        for-loop-4:
          componentRef:
            name: comp-for-loop-4-2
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
  comp-train-references-shards-3:
    dag:
      tasks:
        for-loop-4:
          componentRef:
            name: comp-for-loop-4-3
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
  comp-train-references-shards-4:
    dag:
      tasks:
        for-loop-4:
          componentRef:
            name: comp-for-loop-4-4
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
    exec-add-target:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - add_target
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef add_target(job: str, target: str,\
          \ title: str, parent: str = \"auto\") -> str:\n    \"\"\"Set the target\
          \ of a job that was prepared before the model was trained.\n\n    Args:\n\
          \        job: A job from `prepare` with the target `later`. Several targets\
          \ can share it and its inversions.\n        target: The fine-tuned model.\n\
          \        title: The name of the MLflow run that the training and its audit\
          \ share.\n        parent: The ID of a parent MLflow run, or `auto` for none.\n\
          \n    Returns:\n        A new job, for `generate` and the subsequent steps.\n\
          \    \"\"\"\n    from noiseprobe.jobs import add_job_target\n\n    return\
          \ add_job_target(job, target, title, parent)\n\n"
        image: noiseprobe:0.2.0
    exec-add-target-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - add_target
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef add_target(job: str, target: str,\
          \ title: str, parent: str = \"auto\") -> str:\n    \"\"\"Set the target\
          \ of a job that was prepared before the model was trained.\n\n    Args:\n\
          \        job: A job from `prepare` with the target `later`. Several targets\
          \ can share it and its inversions.\n        target: The fine-tuned model.\n\
          \        title: The name of the MLflow run that the training and its audit\
          \ share.\n        parent: The ID of a parent MLflow run, or `auto` for none.\n\
          \n    Returns:\n        A new job, for `generate` and the subsequent steps.\n\
          \    \"\"\"\n    from noiseprobe.jobs import add_job_target\n\n    return\
          \ add_job_target(job, target, title, parent)\n\n"
        image: noiseprobe:0.2.0
    exec-add-target-3:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - add_target
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef add_target(job: str, target: str,\
          \ title: str, parent: str = \"auto\") -> str:\n    \"\"\"Set the target\
          \ of a job that was prepared before the model was trained.\n\n    Args:\n\
          \        job: A job from `prepare` with the target `later`. Several targets\
          \ can share it and its inversions.\n        target: The fine-tuned model.\n\
          \        title: The name of the MLflow run that the training and its audit\
          \ share.\n        parent: The ID of a parent MLflow run, or `auto` for none.\n\
          \n    Returns:\n        A new job, for `generate` and the subsequent steps.\n\
          \    \"\"\"\n    from noiseprobe.jobs import add_job_target\n\n    return\
          \ add_job_target(job, target, title, parent)\n\n"
        image: noiseprobe:0.2.0
    exec-add-target-4:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - add_target
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef add_target(job: str, target: str,\
          \ title: str, parent: str = \"auto\") -> str:\n    \"\"\"Set the target\
          \ of a job that was prepared before the model was trained.\n\n    Args:\n\
          \        job: A job from `prepare` with the target `later`. Several targets\
          \ can share it and its inversions.\n        target: The fine-tuned model.\n\
          \        title: The name of the MLflow run that the training and its audit\
          \ share.\n        parent: The ID of a parent MLflow run, or `auto` for none.\n\
          \n    Returns:\n        A new job, for `generate` and the subsequent steps.\n\
          \    \"\"\"\n    from noiseprobe.jobs import add_job_target\n\n    return\
          \ add_job_target(job, target, title, parent)\n\n"
        image: noiseprobe:0.2.0
    exec-check-training:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - check_training
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef check_training(\n    base: str,\
          \ model_name: str, defense: str = \"none\", training: str = \"{}\", settings:\
          \ str = \"{}\"\n) -> None:\n    \"\"\"Validate the base model and the settings\
          \ of `finetune` before any GPU is used.\n\n    Args:\n        base: The\
          \ public base model.\n        model_name: The name of the registered model\
          \ in MLflow.\n        defense: `none`, `augment`, `ss-e` or `ss-e+augment`.\n\
          \        training: Fine-tuning settings as YAML, or the s3:// URI of a YAML\
          \ file.\n        settings: Audit settings. The preprocessing settings, `seed`\
          \ and `base_config` also apply to training.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import check_training_inputs\n\n    check_training_inputs(base, defense,\
          \ model_name, training, settings)\n\n"
        image: noiseprobe:0.2.0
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
    exec-escalate-2:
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
    exec-escalate-3:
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
    exec-escalate-4:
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
    exec-evaluate-2:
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
    exec-evaluate-3:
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
    exec-evaluate-4:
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
    exec-extract-2:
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
    exec-extract-3:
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
    exec-extract-4:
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
    exec-finetune:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef finetune(\n    pipeline_run: str,\n\
          \    base: str,\n    members: str,\n    holdout: str,\n    model_name: str,\n\
          \    title: str,\n    defense: str = \"none\",\n    training: str = \"{}\"\
          ,\n    settings: str = \"{}\",\n    parent: str = \"auto\",\n    processes:\
          \ int = 1,\n) -> str:\n    \"\"\"Fine-tune a model and register it in MLflow,\
          \ with tags that name its data. Run it on GPUs; a retry resumes.\n\n   \
          \ Args:\n        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        base: The public base model.\n        members: The directory of\
          \ training images.\n        holdout: The directory of holdout images. It\
          \ is recorded in a tag and never read.\n        model_name: The name of\
          \ the registered model in MLflow.\n        title: The name of the MLflow\
          \ run that the training and its audit share.\n        defense: `none`, `distill`,\
          \ `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.\n        training: Fine-tuning\
          \ settings as YAML, or the s3:// URI of a YAML file.\n        settings:\
          \ Audit settings. The preprocessing settings, `seed` and `base_config` also\
          \ apply to training.\n        parent: The ID of a parent MLflow run, or\
          \ `auto` for none.\n        processes: The number of training processes,\
          \ which must equal the task's GPU count.\n\n    Returns:\n        The registered\
          \ version, as `models:/NAME/NUMBER`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import finetune_model\n\n    return finetune_model(\n        pipeline_run,\n\
          \        title,\n        parent,\n        model_name,\n        training,\n\
          \        settings,\n        base=base,\n        data=members,\n        holdout=holdout,\n\
          \        defense=defense,\n        processes=processes,\n    )\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-finetune-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef finetune(\n    pipeline_run: str,\n\
          \    base: str,\n    members: str,\n    holdout: str,\n    model_name: str,\n\
          \    title: str,\n    defense: str = \"none\",\n    training: str = \"{}\"\
          ,\n    settings: str = \"{}\",\n    parent: str = \"auto\",\n    processes:\
          \ int = 1,\n) -> str:\n    \"\"\"Fine-tune a model and register it in MLflow,\
          \ with tags that name its data. Run it on GPUs; a retry resumes.\n\n   \
          \ Args:\n        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        base: The public base model.\n        members: The directory of\
          \ training images.\n        holdout: The directory of holdout images. It\
          \ is recorded in a tag and never read.\n        model_name: The name of\
          \ the registered model in MLflow.\n        title: The name of the MLflow\
          \ run that the training and its audit share.\n        defense: `none`, `distill`,\
          \ `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.\n        training: Fine-tuning\
          \ settings as YAML, or the s3:// URI of a YAML file.\n        settings:\
          \ Audit settings. The preprocessing settings, `seed` and `base_config` also\
          \ apply to training.\n        parent: The ID of a parent MLflow run, or\
          \ `auto` for none.\n        processes: The number of training processes,\
          \ which must equal the task's GPU count.\n\n    Returns:\n        The registered\
          \ version, as `models:/NAME/NUMBER`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import finetune_model\n\n    return finetune_model(\n        pipeline_run,\n\
          \        title,\n        parent,\n        model_name,\n        training,\n\
          \        settings,\n        base=base,\n        data=members,\n        holdout=holdout,\n\
          \        defense=defense,\n        processes=processes,\n    )\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-finetune-3:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef finetune(\n    pipeline_run: str,\n\
          \    base: str,\n    members: str,\n    holdout: str,\n    model_name: str,\n\
          \    title: str,\n    defense: str = \"none\",\n    training: str = \"{}\"\
          ,\n    settings: str = \"{}\",\n    parent: str = \"auto\",\n    processes:\
          \ int = 1,\n) -> str:\n    \"\"\"Fine-tune a model and register it in MLflow,\
          \ with tags that name its data. Run it on GPUs; a retry resumes.\n\n   \
          \ Args:\n        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        base: The public base model.\n        members: The directory of\
          \ training images.\n        holdout: The directory of holdout images. It\
          \ is recorded in a tag and never read.\n        model_name: The name of\
          \ the registered model in MLflow.\n        title: The name of the MLflow\
          \ run that the training and its audit share.\n        defense: `none`, `distill`,\
          \ `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.\n        training: Fine-tuning\
          \ settings as YAML, or the s3:// URI of a YAML file.\n        settings:\
          \ Audit settings. The preprocessing settings, `seed` and `base_config` also\
          \ apply to training.\n        parent: The ID of a parent MLflow run, or\
          \ `auto` for none.\n        processes: The number of training processes,\
          \ which must equal the task's GPU count.\n\n    Returns:\n        The registered\
          \ version, as `models:/NAME/NUMBER`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import finetune_model\n\n    return finetune_model(\n        pipeline_run,\n\
          \        title,\n        parent,\n        model_name,\n        training,\n\
          \        settings,\n        base=base,\n        data=members,\n        holdout=holdout,\n\
          \        defense=defense,\n        processes=processes,\n    )\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-finetune-4:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef finetune(\n    pipeline_run: str,\n\
          \    base: str,\n    members: str,\n    holdout: str,\n    model_name: str,\n\
          \    title: str,\n    defense: str = \"none\",\n    training: str = \"{}\"\
          ,\n    settings: str = \"{}\",\n    parent: str = \"auto\",\n    processes:\
          \ int = 1,\n) -> str:\n    \"\"\"Fine-tune a model and register it in MLflow,\
          \ with tags that name its data. Run it on GPUs; a retry resumes.\n\n   \
          \ Args:\n        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        base: The public base model.\n        members: The directory of\
          \ training images.\n        holdout: The directory of holdout images. It\
          \ is recorded in a tag and never read.\n        model_name: The name of\
          \ the registered model in MLflow.\n        title: The name of the MLflow\
          \ run that the training and its audit share.\n        defense: `none`, `distill`,\
          \ `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.\n        training: Fine-tuning\
          \ settings as YAML, or the s3:// URI of a YAML file.\n        settings:\
          \ Audit settings. The preprocessing settings, `seed` and `base_config` also\
          \ apply to training.\n        parent: The ID of a parent MLflow run, or\
          \ `auto` for none.\n        processes: The number of training processes,\
          \ which must equal the task's GPU count.\n\n    Returns:\n        The registered\
          \ version, as `models:/NAME/NUMBER`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import finetune_model\n\n    return finetune_model(\n        pipeline_run,\n\
          \        title,\n        parent,\n        model_name,\n        training,\n\
          \        settings,\n        base=base,\n        data=members,\n        holdout=holdout,\n\
          \        defense=defense,\n        processes=processes,\n    )\n\n"
        image: noiseprobe:0.2.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          memoryRequest: 17.179869184
          resourceMemoryRequest: 16Gi
    exec-finish-comparison:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finish_comparison
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef finish_comparison(pipeline_run:\
          \ str, summary: Output[Markdown]) -> None:\n    \"\"\"Tabulate the results\
          \ of the defenses. Run it after the `publish` task of every defense.\n\n\
          \    Args:\n        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\
          \        summary: A table with the verdicts and metrics of each defense.\n\
          \    \"\"\"\n    from noiseprobe.jobs import finish_comparison_run\n\n \
          \   finish_comparison_run(pipeline_run, summary.path)\n\n"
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
    exec-generate-2:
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
    exec-generate-3:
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
    exec-generate-4:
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
    exec-list-workers-3:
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
    exec-list-workers-4:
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
    exec-list-workers-5:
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
    exec-publish-2:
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
    exec-publish-3:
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
    exec-publish-4:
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
    exec-query-references-2:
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
    exec-query-references-3:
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
    exec-query-references-4:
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
    exec-reevaluate-2:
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
    exec-reevaluate-3:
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
    exec-reevaluate-4:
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
    exec-score-2:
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
    exec-score-3:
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
    exec-score-4:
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
    exec-split:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - split
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef split(\n    data: str,\n    holdout_fraction:\
          \ float = 0.5,\n    settings: str = \"{}\",\n) -> NamedTuple(\"Split\",\
          \ [(\"members\", str), (\"holdout\", str)]):  # type: ignore[valid-type]\n\
          \    \"\"\"Split a dataset at random into members and holdout, and copy\
          \ both sets to the store.\n\n    Args:\n        data: The directory of images,\
          \ or `demo` for 100 sample faces.\n        holdout_fraction: The fraction\
          \ of the images to hold out.\n        settings: Audit settings, of which\
          \ `group_by`, `seed` and `plain_folders` apply.\n\n    Returns:\n      \
          \  The directories `members` and `holdout`.\n    \"\"\"\n    from noiseprobe.jobs\
          \ import split_data\n\n    return split_data(data, holdout_fraction, settings)\n\
          \n"
        image: noiseprobe:0.2.0
    exec-start-comparison:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - start_comparison
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "import noiseprobe.jobs\n\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl\
          \ import *\nfrom typing import *\n\ndef start_comparison(pipeline_run: str)\
          \ -> str:\n    \"\"\"Create the parent MLflow run, which gets one child\
          \ run for each defense.\n\n    Args:\n        pipeline_run: The ID of this\
          \ run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.\n\n    Returns:\n        The ID\
          \ of the MLflow run.\n    \"\"\"\n    from noiseprobe.jobs import start_comparison_run\n\
          \n    return start_comparison_run(pipeline_run)\n\n"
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
    exec-train-references-2:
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
    exec-train-references-3:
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
    exec-train-references-4:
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
  description: Fine-tune on one split with no defense, augment, ss-e and ss-e+augment,
    and compare the four audits.
  name: noiseprobe-compare-defenses
root:
  dag:
    tasks:
      add-target:
        cachingOptions: {}
        componentRef:
          name: comp-add-target
        dependentTasks:
        - finetune
        - prepare
        - start-comparison
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            target:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: finetune
            title:
              runtimeValue:
                constant: none
        taskInfo:
          name: add-target
      add-target-2:
        cachingOptions: {}
        componentRef:
          name: comp-add-target-2
        dependentTasks:
        - finetune-2
        - prepare
        - start-comparison
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            target:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: finetune-2
            title:
              runtimeValue:
                constant: augment
        taskInfo:
          name: add-target-2
      add-target-3:
        cachingOptions: {}
        componentRef:
          name: comp-add-target-3
        dependentTasks:
        - finetune-3
        - prepare
        - start-comparison
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            target:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: finetune-3
            title:
              runtimeValue:
                constant: ss-e
        taskInfo:
          name: add-target-3
      add-target-4:
        cachingOptions: {}
        componentRef:
          name: comp-add-target-4
        dependentTasks:
        - finetune-4
        - prepare
        - start-comparison
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: prepare
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            target:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: finetune-4
            title:
              runtimeValue:
                constant: ss-e+augment
        taskInfo:
          name: add-target-4
      check-training:
        cachingOptions: {}
        componentRef:
          name: comp-check-training
        inputs:
          parameters:
            base:
              componentInputParameter: base
            defense:
              runtimeValue:
                constant: ss-e+augment
            model_name:
              componentInputParameter: model_name
            settings:
              componentInputParameter: settings
            training:
              componentInputParameter: training
        taskInfo:
          name: check-training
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
      escalate-2:
        cachingOptions: {}
        componentRef:
          name: comp-escalate-2
        dependentTasks:
        - evaluate-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-2
        taskInfo:
          name: escalate-2
      escalate-3:
        cachingOptions: {}
        componentRef:
          name: comp-escalate-3
        dependentTasks:
        - evaluate-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-3
        taskInfo:
          name: escalate-3
      escalate-4:
        cachingOptions: {}
        componentRef:
          name: comp-escalate-4
        dependentTasks:
        - evaluate-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-4
        taskInfo:
          name: escalate-4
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
      evaluate-2:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate-2
        dependentTasks:
        - score-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: score-2
        taskInfo:
          name: evaluate-2
      evaluate-3:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate-3
        dependentTasks:
        - score-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: score-3
        taskInfo:
          name: evaluate-3
      evaluate-4:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate-4
        dependentTasks:
        - score-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: score-4
        taskInfo:
          name: evaluate-4
      extract-shards:
        cachingOptions: {}
        componentRef:
          name: comp-extract-shards
        dependentTasks:
        - add-target
        - generate-shards
        - list-workers-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers-2
        taskInfo:
          name: extract-shards
      extract-shards-2:
        cachingOptions: {}
        componentRef:
          name: comp-extract-shards-2
        dependentTasks:
        - add-target-2
        - generate-shards-2
        - list-workers-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-2
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers-3
        taskInfo:
          name: extract-shards-2
      extract-shards-3:
        cachingOptions: {}
        componentRef:
          name: comp-extract-shards-3
        dependentTasks:
        - add-target-3
        - generate-shards-3
        - list-workers-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-3
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers-4
        taskInfo:
          name: extract-shards-3
      extract-shards-4:
        cachingOptions: {}
        componentRef:
          name: comp-extract-shards-4
        dependentTasks:
        - add-target-4
        - generate-shards-4
        - list-workers-5
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-4
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers-5
        taskInfo:
          name: extract-shards-4
      finetune:
        cachingOptions: {}
        componentRef:
          name: comp-finetune
        dependentTasks:
        - prepare
        - split
        - start-comparison
        inputs:
          parameters:
            base:
              componentInputParameter: base
            defense:
              runtimeValue:
                constant: none
            holdout:
              taskOutputParameter:
                outputParameterKey: holdout
                producerTask: split
            members:
              taskOutputParameter:
                outputParameterKey: members
                producerTask: split
            model_name:
              componentInputParameter: model_name
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            processes:
              runtimeValue:
                constant: 1.0
            settings:
              componentInputParameter: settings
            title:
              runtimeValue:
                constant: none
            training:
              componentInputParameter: training
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: finetune
      finetune-2:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-2
        dependentTasks:
        - prepare
        - split
        - start-comparison
        inputs:
          parameters:
            base:
              componentInputParameter: base
            defense:
              runtimeValue:
                constant: augment
            holdout:
              taskOutputParameter:
                outputParameterKey: holdout
                producerTask: split
            members:
              taskOutputParameter:
                outputParameterKey: members
                producerTask: split
            model_name:
              componentInputParameter: model_name
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            processes:
              runtimeValue:
                constant: 1.0
            settings:
              componentInputParameter: settings
            title:
              runtimeValue:
                constant: augment
            training:
              componentInputParameter: training
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: finetune-2
      finetune-3:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-3
        dependentTasks:
        - prepare
        - split
        - start-comparison
        inputs:
          parameters:
            base:
              componentInputParameter: base
            defense:
              runtimeValue:
                constant: ss-e
            holdout:
              taskOutputParameter:
                outputParameterKey: holdout
                producerTask: split
            members:
              taskOutputParameter:
                outputParameterKey: members
                producerTask: split
            model_name:
              componentInputParameter: model_name
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            processes:
              runtimeValue:
                constant: 1.0
            settings:
              componentInputParameter: settings
            title:
              runtimeValue:
                constant: ss-e
            training:
              componentInputParameter: training
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: finetune-3
      finetune-4:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-4
        dependentTasks:
        - prepare
        - split
        - start-comparison
        inputs:
          parameters:
            base:
              componentInputParameter: base
            defense:
              runtimeValue:
                constant: ss-e+augment
            holdout:
              taskOutputParameter:
                outputParameterKey: holdout
                producerTask: split
            members:
              taskOutputParameter:
                outputParameterKey: members
                producerTask: split
            model_name:
              componentInputParameter: model_name
            parent:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: start-comparison
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            processes:
              runtimeValue:
                constant: 1.0
            settings:
              componentInputParameter: settings
            title:
              runtimeValue:
                constant: ss-e+augment
            training:
              componentInputParameter: training
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: finetune-4
      finish-comparison:
        cachingOptions: {}
        componentRef:
          name: comp-finish-comparison
        dependentTasks:
        - publish
        - publish-2
        - publish-3
        - publish-4
        inputs:
          parameters:
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        taskInfo:
          name: finish-comparison
      generate-shards:
        cachingOptions: {}
        componentRef:
          name: comp-generate-shards
        dependentTasks:
        - add-target
        - invert-shards
        - list-workers
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: generate-shards
      generate-shards-2:
        cachingOptions: {}
        componentRef:
          name: comp-generate-shards-2
        dependentTasks:
        - add-target-2
        - invert-shards
        - list-workers
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-2
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: generate-shards-2
      generate-shards-3:
        cachingOptions: {}
        componentRef:
          name: comp-generate-shards-3
        dependentTasks:
        - add-target-3
        - invert-shards
        - list-workers
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-3
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: generate-shards-3
      generate-shards-4:
        cachingOptions: {}
        componentRef:
          name: comp-generate-shards-4
        dependentTasks:
        - add-target-4
        - invert-shards
        - list-workers
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-4
            workers:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-workers
        taskInfo:
          name: generate-shards-4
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
        - add-target
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target
            step:
              runtimeValue:
                constant: extract
        taskInfo:
          name: list-workers-2
      list-workers-3:
        cachingOptions: {}
        componentRef:
          name: comp-list-workers-3
        dependentTasks:
        - add-target-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-2
            step:
              runtimeValue:
                constant: extract
        taskInfo:
          name: list-workers-3
      list-workers-4:
        cachingOptions: {}
        componentRef:
          name: comp-list-workers-4
        dependentTasks:
        - add-target-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-3
            step:
              runtimeValue:
                constant: extract
        taskInfo:
          name: list-workers-4
      list-workers-5:
        cachingOptions: {}
        componentRef:
          name: comp-list-workers-5
        dependentTasks:
        - add-target-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-4
            step:
              runtimeValue:
                constant: extract
        taskInfo:
          name: list-workers-5
      prepare:
        cachingOptions: {}
        componentRef:
          name: comp-prepare
        dependentTasks:
        - split
        inputs:
          parameters:
            base:
              componentInputParameter: base
            holdout:
              taskOutputParameter:
                outputParameterKey: holdout
                producerTask: split
            members:
              taskOutputParameter:
                outputParameterKey: members
                producerTask: split
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            settings:
              componentInputParameter: settings
            target:
              runtimeValue:
                constant: later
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
          name: publish none
      publish-2:
        cachingOptions: {}
        componentRef:
          name: comp-publish-2
        dependentTasks:
        - reevaluate-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: reevaluate-2
        taskInfo:
          name: publish augment
      publish-3:
        cachingOptions: {}
        componentRef:
          name: comp-publish-3
        dependentTasks:
        - reevaluate-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: reevaluate-3
        taskInfo:
          name: publish ss-e
      publish-4:
        cachingOptions: {}
        componentRef:
          name: comp-publish-4
        dependentTasks:
        - reevaluate-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: reevaluate-4
        taskInfo:
          name: publish ss-e+augment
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
      query-references-shards-2:
        cachingOptions: {}
        componentRef:
          name: comp-query-references-shards-2
        dependentTasks:
        - escalate-2
        - evaluate-2
        - train-references-shards-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-2
            workers:
              taskOutputParameter:
                outputParameterKey: query_workers
                producerTask: escalate-2
        taskInfo:
          name: query-references-shards-2
      query-references-shards-3:
        cachingOptions: {}
        componentRef:
          name: comp-query-references-shards-3
        dependentTasks:
        - escalate-3
        - evaluate-3
        - train-references-shards-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-3
            workers:
              taskOutputParameter:
                outputParameterKey: query_workers
                producerTask: escalate-3
        taskInfo:
          name: query-references-shards-3
      query-references-shards-4:
        cachingOptions: {}
        componentRef:
          name: comp-query-references-shards-4
        dependentTasks:
        - escalate-4
        - evaluate-4
        - train-references-shards-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-4
            workers:
              taskOutputParameter:
                outputParameterKey: query_workers
                producerTask: escalate-4
        taskInfo:
          name: query-references-shards-4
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
      reevaluate-2:
        cachingOptions: {}
        componentRef:
          name: comp-reevaluate-2
        dependentTasks:
        - evaluate-2
        - query-references-shards-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-2
        taskInfo:
          name: reevaluate-2
      reevaluate-3:
        cachingOptions: {}
        componentRef:
          name: comp-reevaluate-3
        dependentTasks:
        - evaluate-3
        - query-references-shards-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-3
        taskInfo:
          name: reevaluate-3
      reevaluate-4:
        cachingOptions: {}
        componentRef:
          name: comp-reevaluate-4
        dependentTasks:
        - evaluate-4
        - query-references-shards-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-4
        taskInfo:
          name: reevaluate-4
      score:
        cachingOptions: {}
        componentRef:
          name: comp-score
        dependentTasks:
        - add-target
        - extract-shards
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target
        taskInfo:
          name: score
      score-2:
        cachingOptions: {}
        componentRef:
          name: comp-score-2
        dependentTasks:
        - add-target-2
        - extract-shards-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-2
        taskInfo:
          name: score-2
      score-3:
        cachingOptions: {}
        componentRef:
          name: comp-score-3
        dependentTasks:
        - add-target-3
        - extract-shards-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-3
        taskInfo:
          name: score-3
      score-4:
        cachingOptions: {}
        componentRef:
          name: comp-score-4
        dependentTasks:
        - add-target-4
        - extract-shards-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: add-target-4
        taskInfo:
          name: score-4
      split:
        cachingOptions: {}
        componentRef:
          name: comp-split
        dependentTasks:
        - check-training
        inputs:
          parameters:
            data:
              componentInputParameter: data
            holdout_fraction:
              componentInputParameter: holdout_fraction
            settings:
              componentInputParameter: settings
        taskInfo:
          name: split
      start-comparison:
        cachingOptions: {}
        componentRef:
          name: comp-start-comparison
        dependentTasks:
        - prepare
        inputs:
          parameters:
            pipeline_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        taskInfo:
          name: start-comparison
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
      train-references-shards-2:
        cachingOptions: {}
        componentRef:
          name: comp-train-references-shards-2
        dependentTasks:
        - escalate-2
        - evaluate-2
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-2
            workers:
              taskOutputParameter:
                outputParameterKey: training_workers
                producerTask: escalate-2
        taskInfo:
          name: train-references-shards-2
      train-references-shards-3:
        cachingOptions: {}
        componentRef:
          name: comp-train-references-shards-3
        dependentTasks:
        - escalate-3
        - evaluate-3
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-3
            workers:
              taskOutputParameter:
                outputParameterKey: training_workers
                producerTask: escalate-3
        taskInfo:
          name: train-references-shards-3
      train-references-shards-4:
        cachingOptions: {}
        componentRef:
          name: comp-train-references-shards-4
        dependentTasks:
        - escalate-4
        - evaluate-4
        inputs:
          parameters:
            job:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: evaluate-4
            workers:
              taskOutputParameter:
                outputParameterKey: training_workers
                producerTask: escalate-4
        taskInfo:
          name: train-references-shards-4
  inputDefinitions:
    parameters:
      base:
        defaultValue: CompVis/stable-diffusion-v1-4
        description: 'The public text-to-image model: a Hub ID, s3://... or models:/...'
        isOptional: true
        parameterType: STRING
      data:
        description: The s3:// directory of all the images, with their captions.
        parameterType: STRING
      holdout_fraction:
        defaultValue: 0.5
        description: The fraction of the images to exclude from training. A pass needs
          about 300 in each set.
        isOptional: true
        parameterType: NUMBER_DOUBLE
      model_name:
        defaultValue: noiseprobe-defenses
        description: The name under which the four models are registered in MLflow.
        isOptional: true
        parameterType: STRING
      settings:
        defaultValue: '{}'
        description: 'Audit settings as YAML, such as {resolution: 512, group_by:
          person}, or a YAML file''s s3:// URI.'
        isOptional: true
        parameterType: STRING
      training:
        defaultValue: '{}'
        description: 'Fine-tuning settings as YAML, such as {epochs: 20, lora_rank:
          8}, or a YAML file''s s3:// URI.'
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-add-target:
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
        exec-add-target-2:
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
        exec-add-target-3:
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
        exec-add-target-4:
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
        exec-check-training:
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
        exec-escalate-2:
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
        exec-escalate-3:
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
        exec-escalate-4:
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
        exec-evaluate-2:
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
        exec-evaluate-3:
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
        exec-evaluate-4:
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
        exec-extract-2:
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
        exec-extract-3:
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
        exec-extract-4:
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
        exec-finetune:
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
        exec-finetune-2:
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
        exec-finetune-3:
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
        exec-finetune-4:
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
        exec-finish-comparison:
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
        exec-generate-2:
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
        exec-generate-3:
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
        exec-generate-4:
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
        exec-list-workers-3:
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
        exec-list-workers-4:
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
        exec-list-workers-5:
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
        exec-publish-2:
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
        exec-publish-3:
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
        exec-publish-4:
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
        exec-query-references-2:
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
        exec-query-references-3:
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
        exec-query-references-4:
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
        exec-reevaluate-2:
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
        exec-reevaluate-3:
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
        exec-reevaluate-4:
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
        exec-score-2:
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
        exec-score-3:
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
        exec-score-4:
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
        exec-split:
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
        exec-start-comparison:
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
        exec-train-references-2:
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
        exec-train-references-3:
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
        exec-train-references-4:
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
