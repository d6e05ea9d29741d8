"""Driving the loop from Python."""

from sdpcore.engine.loop import Run
from sdpcore.engine.tasks import execute
from sdpcore.kinds import RequestLike, parse
from sdpcore.result import Result


def run(request: RequestLike) -> Result:
    """Run an experiment in this process, on one core."""
    job = Run(parse(request))
    while task := job.take():
        job.give(task, execute(task))
    return job.result().with_arrays(job.arrays())
