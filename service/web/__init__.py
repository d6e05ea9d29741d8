"""The web page and the API reference. Both are static files that call the same REST API as any client."""

from service.web.routes import router

__all__ = ["router"]
