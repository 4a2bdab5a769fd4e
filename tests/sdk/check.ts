// Drives `callcost serve --simulate` with the official TypeScript SDK.
// Usage: tsx check.ts URL IMPATIENT_URL, where the second server's scripts wait one millisecond for a result.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import Anthropic from "@anthropic-ai/sdk";

type Request = Anthropic.MessageCreateParamsNonStreaming;
type Cases = { valid: Request; faults: { fault: string; says: string; change: Partial<Request> }[] };

const cases: Cases = JSON.parse(readFileSync(new URL("rejected.json", import.meta.url), "utf8"));
const programmatic = cases.valid;
const direct: Request = { ...programmatic, tools: [{ name: "bin_stock", input_schema: { type: "object" } }] };

function send(client: Anthropic, request: Request, streamed: boolean): Promise<Anthropic.Message> {
  return streamed ? client.messages.stream(request).finalMessage() : client.messages.create(request);
}

function callsOf(response: Anthropic.Message): Anthropic.ToolUseBlock[] {
  return response.content.filter((block) => block.type === "tool_use");
}

/** The request that follows a response. */
function answered(request: Request, response: Anthropic.Message): Request {
  const results = callsOf(response).map(
    (call): Anthropic.ToolResultBlockParam => ({ type: "tool_result", tool_use_id: call.id, content: '{"units": 4}' }),
  );
  return {
    ...request,
    container: response.container?.id ?? request.container,
    messages: [...request.messages, { role: "assistant", content: response.content }, { role: "user", content: results }],
  };
}

async function converse(client: Anthropic, request: Request, streamed: boolean) {
  let response = await send(client, request, streamed);
  const responses = [response];
  while (response.stop_reason === "tool_use") {
    request = answered(request, response);
    response = await send(client, request, streamed);
    responses.push(response);
  }
  assert.equal(response.stop_reason, "end_turn");
  assert.equal(response.content.find((block) => block.type === "text")?.text, "8 units");
  return {
    callers: responses.flatMap(callsOf).map((call) => call.caller?.type),
    prompts: responses.map((each) => each.usage.input_tokens),
  };
}

const [client, impatient] = process.argv
  .slice(2)
  .map((baseURL) => new Anthropic({ baseURL, apiKey: "unused", maxRetries: 0 }));

for (const streamed of [false, true]) {
  const plain = await converse(client, direct, streamed);
  assert.deepEqual(plain.callers, ["direct", "direct"]);
  assert.ok(0 < plain.prompts[0] && plain.prompts[0] < plain.prompts[1]);

  const scripted = await converse(client, programmatic, streamed);
  assert.deepEqual(scripted.callers, ["code_execution_20260120", "code_execution_20260120"]);
  assert.ok(scripted.prompts[1] === 0 && scripted.prompts[2] > 0);

  for (const { fault, says, change } of cases.faults) {
    const isExpected = (error: unknown) => error instanceof Anthropic.BadRequestError && error.message.includes(says);
    await assert.rejects(send(client, { ...programmatic, ...change }, streamed), isExpected, fault);
  }

  const paused = await send(impatient, programmatic, streamed);
  await sleep(50);
  const [late] = (await send(impatient, answered(programmatic, paused), streamed)).content;
  assert.ok(late.type === "code_execution_tool_result" && late.content.type === "code_execution_result");
  assert.match(late.content.stderr, /^TimeoutError/);
  assert.equal(late.content.return_code, 0);
}

assert.ok((await client.messages.countTokens({ model: direct.model, messages: direct.messages })).input_tokens > 10);
console.log("every check passed");
