"""Running the steps of a job in the test process."""

from noiseprobe import jobs
from noiseprobe.jobs.publishing import publish_job


def run_job(job_ref, worker_ids=None):
    """Run every step after `prepare`, and return the published result. `worker_ids` restricts invert and generate."""
    for run_worker in (jobs.run_inversion_worker, jobs.run_generation_worker):
        for worker_id in worker_ids or jobs.list_worker_ids(job_ref):
            run_worker(job_ref, worker_id)
    for worker_id in jobs.list_worker_ids(job_ref, "extract"):
        jobs.run_extraction_worker(job_ref, worker_id)
    training_workers, query_workers = jobs.escalate_job(jobs.evaluate_job(jobs.score_job(job_ref)))
    for worker_id in training_workers:
        jobs.run_reference_training_worker(job_ref, worker_id)
    for worker_id in query_workers:
        jobs.run_reference_query_worker(job_ref, worker_id)
    return publish_job(jobs.reevaluate_job(job_ref))
