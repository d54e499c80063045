"""Run a benchmark's jobs on two cores, saving each result so that a stopped run can resume."""

import json

from joblib import Parallel, delayed

from benchmarks.common import RESULTS, quiet


def run_all(name, work, jobs, resume, n_jobs):
    """`work(*job)` for each job, a tuple of plain values, as a dict by job."""
    path = RESULTS / f"{name}.jsonl"
    RESULTS.mkdir(exist_ok=True)
    lines = path.read_text().splitlines() if resume and path.exists() else []
    results = {tuple(job): result for job, result in map(json.loads, lines)}
    pending = [job for job in jobs if job not in results]
    finished = Parallel(n_jobs, return_as="generator")(
        delayed(_quietly)(work, job) for job in pending
    )
    with path.open("a" if resume else "w", buffering=1) as file:
        for job, result in zip(pending, finished, strict=True):
            print(json.dumps([job, result]), file=file)
            results[job] = result
    return results


def _quietly(work, job):
    with quiet():
        return work(*job)
