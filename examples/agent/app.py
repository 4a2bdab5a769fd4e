"""A small agent on the Python SDK's tool runner. It knows nothing of callcost."""

import json
import random
import sys

import anthropic

STORES = ["Leeds", "Bristol", "Glasgow", "Cardiff", "Belfast", "Norwich"]


@anthropic.beta_tool
def list_stores() -> str:
    """Every store. Returns a JSON list of strings."""
    return json.dumps(STORES)


@anthropic.beta_tool
def get_returns(store: str) -> str:
    """This month's returns at one store. Returns a JSON list of {order, amount, reason}."""
    draw = random.Random(store)
    reasons = ["arrived damaged", "wrong size", "changed their mind", "arrived too late"]
    count = 140 if store == "Cardiff" else 60
    return json.dumps(
        [{"order": 5000 + n, "amount": draw.randint(8, 240), "reason": draw.choice(reasons)} for n in range(count)]
    )


@anthropic.beta_tool
def email_manager(store: str, text: str) -> str:
    """Sends an email to a store's manager."""
    print(f"To the manager of {store}: {text}", file=sys.stderr)
    return "sent"


def main(question: str) -> None:
    runner = anthropic.Anthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-5",
        max_tokens=4000,
        system="You look into returns for a chain of stores.",
        tools=[list_stores, get_returns, email_manager],
        messages=[{"role": "user", "content": question}],
    )
    print("".join(block.text for block in runner.until_done().content if block.type == "text"))


if __name__ == "__main__":
    main(sys.argv[1])
