"""The first step of `make run`: stops unless sandboxes can run here, and offers AppArmor's fix where it helps."""

import sys

if sys.platform != "linux":
    sys.exit("cloche's sandbox needs Linux. Use WSL 2 or a virtual machine, or reach a server with cloche.connect().")

from cloche.core.errors import ClocheError
from cloche.sandbox.confine import apparmor, doctor
from cloche.sandbox.findings import require

try:
    if doctor.needs_profile():
        apparmor.offer_profile(agreed=False)
    require(doctor.basics())
except ClocheError as error:
    sys.exit(f"Error: {error.message}")
except KeyboardInterrupt:
    sys.exit("\nStopped.")
