"""AutoGen's executor for Azure's dynamic sessions, through two turns. Run it in the frameworks' environment."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, with_requirements
from autogen_ext.code_executors.azure import ACADynamicSessionsCodeExecutor
from azure.core.credentials import AccessToken

from tests.clients.turns import FOLLOW_UP, LOAD, SALES

URL, KEY = sys.argv[1:]


class Key:
    def get_token(self, *scopes, **options):
        return AccessToken(KEY, 2**31)


@with_requirements(python_packages=["pandas", "scikit-learn"])
def halve(number: int) -> int:
    """The executor refuses it unless it finds those packages in the session."""
    return number // 2


async def main(folder):
    (folder / "sales.csv").write_text(SALES)
    going = CancellationToken()
    async with ACADynamicSessionsCodeExecutor(f"{URL}/aca", Key(), 200, folder, functions=[halve]) as executor:
        await executor.upload_files(["sales.csv"], going)
        codes = (LOAD, FOLLOW_UP, "halve(total)", "1 / 0")
        ran = [await executor.execute_code_blocks([CodeBlock(code, "python")], going) for code in codes]
        await executor.download_files(["double.txt"], going)
    lines = [(each.exit_code, each.output.splitlines()[-1]) for each in ran]
    print(json.dumps({"ran": lines, "saved": (folder / "double.txt").read_text()}))


with tempfile.TemporaryDirectory() as temporary:
    asyncio.run(main(Path(temporary)))
