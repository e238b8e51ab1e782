"""A client for Tutti, which runs one job on several clusters at the same time.

client = tutti.Client()  # from TUTTI_URL and TUTTI_TOKEN
job = client.submit("coupled.yaml").wait()
print(job.state, job.logs("ocean"))
"""

from .client import Client
from .errors import Error, Refused, Unreachable
from .job import Array, Job, JobList
from .records import Event, Part, Timeline, Window, Windows

__all__ = [
    "Array",
    "Client",
    "Error",
    "Event",
    "Job",
    "JobList",
    "Part",
    "Refused",
    "Timeline",
    "Unreachable",
    "Window",
    "Windows",
]
