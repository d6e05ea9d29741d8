"""The FastAPI application."""

from functools import cache

from fastapi import FastAPI

from sdpcore.version import __version__
from service import web
from service.api import exports, jobs, operations
from service.api.openapi import describe_bodies
from service.api.problems import answer_errors
from service.desk import Desk
from service.dispatch.dispatcher import Dispatcher
from service.storage.tokens import Tokens


def create_app(dispatcher: Dispatcher, tokens: Tokens) -> FastAPI:
    app = FastAPI(
        title="sdp",
        summary="Monte Carlo experiments on spatial Dirichlet processes.",
        version=__version__,
        lifespan=lambda _: dispatcher.running(),
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # the stock pages load their scripts from a CDN
        redoc_url=None,
    )
    app.state.desk, app.state.tokens = Desk(dispatcher), tokens
    for routes in (jobs, exports, operations, web):
        app.include_router(routes.router)
    answer_errors(app)
    declared = app.openapi
    app.openapi = cache(lambda: describe_bodies(declared()))  # type: ignore[method-assign]
    return app
