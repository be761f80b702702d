"""A chat about one file, written for OpenAI's Code Interpreter. Nothing in it names cloche.

With `cloche serve` running, type a question on each line:

export OPENAI_BASE_URL=http://127.0.0.1:8750/v1 OPENAI_API_KEY=$CLOCHE_API_KEY
python examples/openai_chat.py examples/sales.csv out
"""

import sys
from pathlib import Path

from openai import OpenAI


def main(table: str, out: str) -> None:
    client = OpenAI()
    upload = client.files.create(file=Path(table), purpose="user_data")
    tool = {"type": "code_interpreter", "container": {"type": "auto", "file_ids": [upload.id]}}
    conversation = client.conversations.create()
    Path(out).mkdir(parents=True, exist_ok=True)

    for question in filter(str.strip, sys.stdin):
        response = client.responses.create(model="gpt-4.1", tools=[tool], conversation=conversation.id, input=question)
        print(response.output_text)
        parts = [part for item in response.output if item.type == "message" for part in item.content]
        for cited in (each for part in parts for each in getattr(part, "annotations", ())):
            target = Path(out, Path(cited.filename).name)
            content = client.containers.files.content.retrieve(cited.file_id, container_id=cited.container_id)
            content.write_to_file(target)
            print("Saved", target)


if __name__ == "__main__":
    main(*sys.argv[1:])
