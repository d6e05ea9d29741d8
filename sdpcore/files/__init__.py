"""Requests and tables as users hand them over."""

from sdpcore.files.requests import examples, load_request

__all__ = ["examples", "load_request"]
