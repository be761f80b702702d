// A running turn, as each of its events leaves it.
const LIVE_CHARS = 20_000;

export function after(turn, event) {
  const inLastStep = (change) => ({ ...turn, steps: turn.steps.map((step) => (step === turn.steps.at(-1) ? { ...step, ...change(step) } : step)) });
  switch (event.type) {
    case "thinking":
      return { ...turn, activity: event.repairing ? "Mending what did not pass its checks" : "Thinking" };
    case "code": {
      const step = { id: event.execution_id, code: event.code, language: event.language, live: "" };
      return { ...turn, steps: [...turn.steps, step], activity: "Running code" };
    }
    case "output":
      return inLastStep(({ live }) => ({ live: (live + event.text).slice(-LIVE_CHARS) }));
    case "execution":
      return inLastStep(() => ({ execution: event.execution }));
    case "notice":
      return { ...turn, notices: [...turn.notices, event.notice] };
    case "turn":
      return event.turn;
    default:
      return turn;
  }
}
