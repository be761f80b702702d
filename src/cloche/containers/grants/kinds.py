"""The kinds of request that code can make."""

KINDS = {
    "function": "cloche.containers.grants.functions:FunctionRequest",
    "package": "cloche.containers.grants.packages:Package",
    "wheel": "cloche.containers.grants.packages:Wheel",
    "wheels": "cloche.containers.grants.packages:Wheels",
    "sql": "cloche.containers.grants.databases.query:Query",
}
"""Each kind's `Request`, as "module:Class". A module is imported when some code first asks for its kind."""
