// E2B's SDK with its defaults: an upload and a cell, then a follow-up from a second connection.
import { Sandbox } from "@e2b/code-interpreter";

const [sales, code, followUp] = process.argv.slice(2);
const apiKey = process.env.CLOCHE_API_KEY;

const sandbox = await Sandbox.create({ apiKey });
await sandbox.files.write("sales.csv", sales);
const first = await sandbox.runCode(code);

const again = await Sandbox.connect(sandbox.sandboxId, { apiKey });
const second = await again.runCode(followUp);
const saved = await again.files.read("double.txt");
const { error } = await again.runCode("1 / 0");
// This time-out is for the reply's headers alone, so a cell may stay silent for longer.
const late = await again.runCode("import time; time.sleep(4); total", { requestTimeoutMs: 3000 });
await sandbox.kill();

const printed = [first, second].map((execution) => execution.logs.stdout.join(""));
console.log(JSON.stringify({ printed, saved, error: error.name, late: late.text }));
