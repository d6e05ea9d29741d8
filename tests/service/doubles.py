"""The whole service in this process, on pools that stage what a real cluster does only by accident."""

import asyncio
import json
from contextlib import closing, contextmanager

from fastapi.testclient import TestClient

from sdpcore.engine.remote import Reply
from sdpcore.engine.tasks import execute
from service.api.app import create_app
from service.dispatch.dispatcher import Dispatcher
from service.settings import Limits
from service.storage.database import Database
from service.storage.jobs import JobStore
from service.storage.tokens import Tokens
from worker.pool import WorkerDied


class SteadyPool:
    """Runs each chunk in a thread."""

    connected, obstacle, workers, slots = True, None, (), 1

    async def watch(self, changed):
        changed()

    async def run(self, courier, task, priority):
        return Reply(await asyncio.to_thread(execute, task), 0.01)


class EmptyPool(SteadyPool):
    obstacle, slots = "There are no workers.", 0


class RecordingPool(SteadyPool):
    """Notes whose chunks it is given. Each one claims to take half a second, and is answered from memory."""

    def __init__(self):
        self.labels, self._outcomes = [], {}

    async def run(self, courier, task, priority):
        self.labels.append(json.loads(task.request)["label"])
        await asyncio.sleep(0.002)
        if task.chunk.stage not in self._outcomes or task.chunk.stage != "batch":
            self._outcomes[task.chunk.stage] = execute(task)
        return Reply(self._outcomes[task.chunk.stage], 0.5)


class PoisonedPool(SteadyPool):
    """Chunks of a job labelled poison kill the one worker, and so every other chunk that is out."""

    def __init__(self):
        self.deaths = 0

    async def run(self, courier, task, priority):
        before = self.deaths
        await asyncio.sleep(0.002)
        self.deaths += '"label":"poison"' in task.request
        await asyncio.sleep(0.01)
        if self.deaths > before:
            raise WorkerDied
        return await super().run(courier, task, priority)


@contextmanager
def in_process(folder, pool=None, **limits):
    """The administrator's client."""
    with closing(Database(folder)) as database:
        dispatcher = Dispatcher(JobStore(database), pool or SteadyPool(), Limits(**limits))
        app = create_app(dispatcher, Tokens(database, "secret"))
        with TestClient(app, headers={"Authorization": "Bearer secret"}) as http:
            yield http
