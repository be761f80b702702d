// LibreChat's own tools, in its own ToolNode, which carries files from one call to the next.
import { Constants, ToolNode, createBashExecutionTool, createCodeExecutionTool } from "@librechat/agents";
import { AIMessage } from "@librechat/agents/langchain/messages";

const [storage_session_id, id] = process.argv[2].split("/");
const connection = {
  baseUrl: `${process.env.CLOCHE_URL}/librechat`,
  authHeaders: { Authorization: `Bearer ${process.env.TOKEN}` },
};
const upload = { id, name: "sales.csv", storage_session_id, kind: "user", resource_id: "ann" };
const sessions = new Map([[Constants.EXECUTE_CODE, { session_id: storage_session_id, files: [upload], lastUpdated: 0 }]]);
const node = new ToolNode({ tools: [createBashExecutionTool(connection)], sessions });

let calls = 0;
async function bash(command) {
  const tool_calls = [{ id: `call_${++calls}`, name: Constants.BASH_TOOL, args: { command } }];
  const { messages } = await node.invoke({ messages: [new AIMessage({ content: "", tool_calls })] });
  return messages[0].content;
}

const summed = await bash(`python - <<'END'
import pandas as pd
df = pd.read_csv("/mnt/data/sales.csv")
df.plot.bar().figure.savefig("/mnt/data/chart.png")
print(df.amount.sum(), file=open("/mnt/data/total.txt", "w"))
END
cat total.txt; rm sales.csv`);
const { files } = sessions.get(Constants.EXECUTE_CODE);
const listed = await bash("ls; cat total.txt");
const blocked = await bash("cp /bin/true run.bin");

const python = createCodeExecutionTool({ ...connection, statefulSessions: true, runtimeSessionHint: "chat-1" });
await python.invoke({ lang: "py", code: "n = 6 * 7" });
const recalled = await python.invoke({ lang: "py", code: "print(n + 1)" });

console.log(JSON.stringify({ summed, files, listed, blocked, recalled }));
