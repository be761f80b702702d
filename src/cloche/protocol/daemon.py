"""What the host and a sandbox's daemon say to each other. The daemon runs commands and handles files beside cells.

The interpreter connects to `requests.ADDRESS`, sends a greeting that the host chose, and leaves that connection to the
daemon. The host writes one empty line, and then frames with an `id`, a `name`, `arguments` and `wait_s`. Each gets one
frame back, in any order, with that `id` and either a `value`, or an `errno` and a `message`. A question that has no
answer yet is held for `wait_s`, and then gets a null. The daemon says nothing unasked, so the host stores no output.
"""

from cloche.protocol.frames import MAX_PAYLOAD_BYTES

CHUNK_BYTES = MAX_PAYLOAD_BYTES
MAX_COMMANDS = 64
MAX_FOLLOWERS = 256
MAX_WATCHERS = 16
MAX_EVENTS = 10_000
"""That one watcher holds unread."""
MAX_ENTRIES = 20_000
"""In one listing."""
