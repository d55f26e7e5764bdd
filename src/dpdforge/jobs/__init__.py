"""Jobs that run once, on local processes or on a Dask cluster. docs/clusters.md is the manual."""

from dpdforge.jobs.job import Failure, Job, JobError
from dpdforge.jobs.pool import Scheduler
from dpdforge.jobs.runner import Runner

__all__ = ["Failure", "Job", "JobError", "Runner", "Scheduler"]
