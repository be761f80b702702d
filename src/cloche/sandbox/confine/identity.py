"""Who a template and its sandboxes are on the host. None of them is ever the host's root."""

import os
from dataclasses import dataclass

from cloche.core.errors import IsolationUnavailable

# Above the ranges that useradd and systemd hand out. Each server takes a block by its pid.
_FIRST_SPARE_ID, _BLOCK, _BLOCKS = 0x7000_0000, 65536, 4000


@dataclass(frozen=True)
class Identities:
    """`count` host ids, from `uid` and `gid` on. An ordinary user has only their own."""

    uid: int
    gid: int
    count: int

    def pick(self, number: int) -> int:
        """The id of the template's `number`th sandbox, as the template sees it. The template itself is 0."""
        return 1 + number % (self.count - 1) if self.count > 1 else 0

    def map_into(self, pid: int) -> None:
        files = {"gid_map": f"0 {self.gid} {self.count}", "uid_map": f"0 {self.uid} {self.count}"}
        for name, content in (({"setgroups": "deny"} if self.count == 1 else {}) | files).items():
            with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
                file.write(content.encode())

    def assume(self) -> None:
        if self.count > 1:
            os.setgroups([])
        os.setresgid(0, 0, 0)
        os.setresuid(0, 0, 0)


def available() -> Identities:
    if os.geteuid() != 0:
        return Identities(os.geteuid(), os.getegid(), 1)
    with open("/proc/self/uid_map") as file:
        extents = [tuple(map(int, line.split())) for line in file]
    first, outer, count = max(extents, key=lambda extent: extent[2])
    if first + count > _FIRST_SPARE_ID + _BLOCK * _BLOCKS:
        start = _FIRST_SPARE_ID + os.getpid() % _BLOCKS * _BLOCK
        return Identities(start, start, _BLOCK)
    if count >= 4:  # root of a container with a range of its own: the upper half is least likely to be in use
        return Identities(first + count // 2, first + count // 2, count // 2)
    if outer == 0:
        raise IsolationUnavailable("Root has no other user ids here to give sandboxes. Run cloche as an ordinary user.")
    return Identities(os.geteuid(), os.getegid(), 1)
