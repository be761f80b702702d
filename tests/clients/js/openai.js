// OpenAI's SDK: an upload and a question, then a streamed follow-up that saves a file.
import OpenAI, { toFile } from "openai";

const client = new OpenAI({ baseURL: `${process.env.CLOCHE_URL}/v1`, apiKey: process.env.CLOCHE_API_KEY });
const [sales, question, followUp] = process.argv.slice(2);

const file = await client.files.create({ file: await toFile(Buffer.from(sales), "sales.csv"), purpose: "user_data" });
const tools = [{ type: "code_interpreter", container: { type: "auto", file_ids: [file.id] } }];
const first = await client.responses.create({ model: "default", tools, input: question });
const second = await client.responses
  .stream({ model: "default", tools, input: followUp, previous_response_id: first.id })
  .finalResponse();

const [cited] = second.output.at(-1).content[0].annotations;
const saved = await client.containers.files.content.retrieve(cited.file_id, { container_id: cited.container_id });
console.log(JSON.stringify({ answers: [first.output_text, second.output_text], saved: await saved.text() }));
