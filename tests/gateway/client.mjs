// What the official Node client makes of a plain answer, a stream, a tool call and three kinds of error.
import OpenAI from "openai";

const [baseURL, apiKey] = process.argv.slice(2);
const { chat } = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
const options = { headers: { "Duet-Conversation-Id": "node" } };
const tools = [{ type: "function", function: { name: "find", parameters: { type: "object" } } }];
const asking = (content, more) => ({ model: "ignored", messages: [{ role: "user", content }], ...more });
const streamed = (body) => chat.completions.stream(body, options).finalMessage();
const failure = (promise) => promise.then(() => null, (error) => [error.constructor.name, error.code ?? null]);

const { data, response } = await chat.completions.create(asking("plain"), options).withResponse();
const called = await chat.completions.create(asking("tool", { tools }), options);
console.log(
  JSON.stringify({
    plain: [data.choices[0].message.content, response.headers.get("duet-arm")],
    streamed: (await streamed(asking("plain"))).content,
    tool: called.choices[0].message.tool_calls[0].function.arguments,
    streamed_tool: (await streamed(asking("tool", { tools }))).tool_calls[0].function.arguments,
    upstreams_error: await failure(chat.completions.create(asking("refuse"), options)),
    our_refusal: await failure(chat.completions.create(asking("plain"))),
    broken_stream: await failure(streamed(asking("break"))),
  }),
);
