"""Identical nodes on one database: any of them takes a request, and has the container's owner carry it out."""
