"""The peer: a bare Jupyter kernel, on the same Python and packages as a sandbox."""

import functools
import subprocess
import sysconfig
import tempfile

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from cloche.core.settings import load_settings
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.environment import PREFIX


@functools.cache
def runtime_python():
    (runtime,) = (mount.source for mount in Catalog(load_settings()).get().mounts if mount.target == PREFIX)
    return str(runtime / "bin/python")


class Kernel:
    def __init__(self):
        launch = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}); import ipykernel.kernelapp as app"
        argv = [runtime_python(), "-c", f"{launch}; app.launch_new_instance()", "-f", "{connection_file}"]
        self._folder = tempfile.TemporaryDirectory()
        self._manager = KernelManager(transport="ipc", connection_file=f"{self._folder.name}/kernel.json")
        self._manager._kernel_spec = KernelSpec(argv=argv)
        self._manager.start_kernel(stderr=subprocess.DEVNULL, cwd=self._folder.name)
        self._client = self._manager.client()
        try:
            self._client.start_channels()
            self._client.wait_for_ready(120)
        except BaseException:
            self.delete()
            raise

    def run(self, code):
        """What it printed and displayed, under the names that an execution has for them. The code must succeed."""
        outputs = []
        reply = self._client.execute_interactive(code, output_hook=outputs.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return {
            "stdout": "".join(each["content"]["text"] for each in outputs if each["msg_type"] == "stream"),
            "displays": [each["content"]["data"] for each in outputs if each["msg_type"] == "display_data"],
        }

    def delete(self):
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)
        self._folder.cleanup()
