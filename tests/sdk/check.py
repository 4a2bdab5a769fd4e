"""Drives `callcost serve --simulate` with the official Python SDK.

Usage: python check.py URL IMPATIENT_URL, where the second server's scripts wait one millisecond for a result.
"""

import json
import sys
import time
from pathlib import Path

import anthropic

CASES = json.loads(Path(__file__).with_name("rejected.json").read_text())
PROGRAMMATIC = CASES["valid"]
DIRECT = {**PROGRAMMATIC, "tools": [{"name": "bin_stock", "input_schema": {"type": "object"}}]}


def send(client, request, streamed):
    if not streamed:
        return client.messages.create(**request)
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def answered(request, response):
    """The request that follows a response."""
    calls = [block for block in response.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": '{"units": 4}'} for call in calls]
    turn = [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}]
    container = {"container": response.container.id} if response.container else {}
    return {**request, **container, "messages": request["messages"] + turn}


def converse(client, request, streamed):
    responses = [send(client, request, streamed)]
    while responses[-1].stop_reason == "tool_use":
        request = answered(request, responses[-1])
        responses.append(send(client, request, streamed))
    assert responses[-1].stop_reason == "end_turn"
    assert responses[-1].content[-1].text == "8 units"
    callers = [block.caller.type for response in responses for block in response.content if block.type == "tool_use"]
    return callers, [response.usage.input_tokens for response in responses]


def run_tools(client, streamed):
    """The tool runner's defaults, which have the server hold the thread."""

    @anthropic.beta_tool
    def bin_stock(bin: str) -> str:
        """The stock of one bin."""
        return '{"units": 4}'

    request = {key: DIRECT[key] for key in ("model", "max_tokens", "messages")}
    answer = client.beta.messages.tool_runner(**request, tools=[bin_stock], stream=streamed).until_done()
    assert answer.content[-1].text == "8 units", answer


def main():
    client, impatient = (anthropic.Anthropic(base_url=url, api_key="unused", max_retries=0) for url in sys.argv[1:])
    for streamed in (False, True):
        callers, prompts = converse(client, DIRECT, streamed)
        assert callers == ["direct"] * 2 and 0 < prompts[0] < prompts[1], (callers, prompts)

        callers, prompts = converse(client, PROGRAMMATIC, streamed)
        assert callers == ["code_execution_20260120"] * 2 and prompts[1] == 0 < prompts[2], (callers, prompts)

        run_tools(client, streamed)

        for case in CASES["faults"]:
            try:
                send(client, {**PROGRAMMATIC, **case["change"]}, streamed)
            except anthropic.BadRequestError as error:
                assert case["says"] in error.body["error"]["message"], (case["fault"], error)
            else:
                raise AssertionError(f"accepted {case['fault']}")

        paused = send(impatient, PROGRAMMATIC, streamed)
        time.sleep(0.05)
        late = send(impatient, answered(PROGRAMMATIC, paused), streamed).content[0].content
        assert late.stderr.startswith("TimeoutError") and late.return_code == 0, late

    assert client.messages.count_tokens(model=DIRECT["model"], messages=DIRECT["messages"]).input_tokens > 10
    print("every check passed")


main()
