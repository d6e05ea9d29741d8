"""The HTTP service, its job store and dispatcher, and the `sdp` command."""
