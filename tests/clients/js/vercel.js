// Vercel's `ai`: an attachment and a question, then a follow-up that replays the history as each provider does.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createAzure } from "@ai-sdk/azure";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";

const { CLOCHE_URL: url, CLOCHE_API_KEY: apiKey } = process.env;
const [sales, question, followUp] = process.argv.slice(2);

const openai = createOpenAI({ baseURL: `${url}/v1`, apiKey });
const azure = createAzure({ baseURL: `${url}/openai/v1`, apiKey });
const google = createGoogleGenerativeAI({ baseURL: `${url}/gemini/v1beta`, apiKey });
const anthropic = createAnthropic({ baseURL: `${url}/anthropic/v1`, apiKey });

const form = new FormData();
form.set("purpose", "user_data");
form.set("file", new Blob([sales]), "sales.csv");
const uploaded = await fetch(`${url}/v1/files`, { method: "POST", body: form, headers: { "x-api-key": apiKey } });
const container = { fileIds: [(await uploaded.json()).id] };

const viaOpenai = { model: openai("default"), tools: { code_interpreter: openai.tools.codeInterpreter({ container }) } };
const unstored = { ...viaOpenai, providerOptions: { openai: { store: false } } };
const attached = { type: "file", data: Buffer.from(sales), mediaType: "text/csv", filename: "sales.csv" };
// This provider offers the code tool only to a model whose name it knows.
const viaGoogle = { model: google("gemini-2.5-flash"), tools: { code_execution: google.tools.codeExecution({}) }, attached };
const asUpload = { anthropic: { containerUpload: true } };
const setups = {
  openai: viaOpenai,
  "openai, streamed": { ...viaOpenai, streamed: true },
  "openai, store: false": unstored,
  "openai, store: false, with the header": { ...unstored, headers: { "X-Cloche-Container": crypto.randomUUID() } },
  azure: { model: azure("default"), tools: { code_interpreter: azure.tools.codeInterpreter({ container }) } },
  google: viaGoogle,
  "google, streamed": { ...viaGoogle, streamed: true },
  "google, under another name": { ...viaGoogle, tools: { python: google.tools.codeExecution({}) } },
  anthropic: {
    model: anthropic("default"),
    tools: { code_execution: anthropic.tools.codeExecution_20250825() },
    attached: { ...attached, data: { anthropic: container.fileIds[0] }, providerOptions: asUpload },
  },
};
setups["anthropic, streamed"] = { ...setups.anthropic, streamed: true };

async function twoTurns({ streamed, attached, ...options }) {
  const messages = [];
  const answers = [];
  let body;
  for (const content of [[{ type: "text", text: question }, ...(attached ? [attached] : [])], followUp]) {
    messages.push({ role: "user", content });
    const asked = { ...options, messages, maxRetries: 0 };
    const result = streamed ? streamText(asked) : await generateText({ ...asked, include: { responseBody: true } });
    answers.push(await result.text);
    messages.push(...(await result.responseMessages));
    ({ body } = await result.response);
  }
  return { answers, notices: body?.notices.map((notice) => notice.code) };
}

const said = {};
for (const [name, setup] of Object.entries(setups)) said[name] = await twoTurns(setup);
console.log(JSON.stringify(said));
