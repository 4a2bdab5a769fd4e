"""Sends one request through the official SDK's client for a platform, set up by the environment alone."""

import json
import os
import sys

import anthropic

clients = {
    "aws": anthropic.AnthropicAWS,
    "bedrock-mantle": anthropic.AnthropicBedrockMantle,
    "foundry": anthropic.AnthropicFoundry,
    "vertex": lambda: anthropic.AnthropicVertex(access_token=os.environ["ANTHROPIC_VERTEX_ACCESS_TOKEN"]),
}
client = clients[os.environ["CALLCOST_PLATFORM"]]()
list(client.messages.create(**json.loads(sys.argv[1])))
