"""A smolagents `CodeAgent` on the E2B executor, through two tasks. Run it in the frameworks' environment."""

import json

from smolagents import ChatMessage, CodeAgent, FinalAnswerTool, LogLevel, Model


class Scripted(Model):
    def __init__(self, *steps):
        super().__init__(model_id="scripted")
        self.steps = list(steps)

    def generate(self, messages, **_):
        assert self.steps, f"A step has failed: {[str(message.content)[-500:] for message in messages[1:]]}"
        return ChatMessage(role="assistant", content=f"Thought: go on.\n<code>\n{self.steps.pop(0)}\n</code>")


def follow_up(agent, task):
    """smolagents wraps this tool again for each task, and the code that it then sends cannot run anywhere."""
    agent.tools["final_answer"] = FinalAnswerTool()
    return agent.run(task, reset=False)


model = Scripted(
    "total = sum(revenue)\nprint(total)",
    "final_answer(total)",
    "final_answer({'double': total * 2, 'rows': list(range(20_000))})",
    "import numpy, PIL.Image\n"
    "final_answer(PIL.Image.fromarray(numpy.random.default_rng(0).integers(0, 256, (300, 400, 3), dtype='uint8')))",
)
with CodeAgent(tools=[], model=model, executor_type="e2b", max_steps=2, verbosity_level=LogLevel.OFF) as agent:
    total = agent.run("What is the total?", additional_args={"revenue": [1200, 3417]})
    long = follow_up(agent, "Double it, and list the rows.")
    picture = follow_up(agent, "Draw it.")
print(json.dumps({"total": total, "long": long, "picture": picture.to_raw().size}))
