name: early-exit
description: Check candidates in order, and stop at the first that will do. Try --sweep first_ready=1,3,6,12.
model: claude-sonnet-5-5
system: { file: tools/on-call.md }
params: { first_ready: 6 }
tools:
  - name: check_replica
    description: >-
      Runs the health checks of one database replica. Returns a JSON object {replica, lag_seconds, checks}, where
      checks is a list of {name, ok, value, checked_at}.
    input_schema:
      type: object
      properties: { replica: { type: string } }
      required: [replica]
    source: { python: tools/operations.py }
    latency: 2s
tasks:
  - id: failover-target
    prompt: >-
      Check replica-1 to replica-20 in order. Name the first that passes every check and lags by less than 5 seconds,
      and stop there.
    expect: { contains: ["replica-{{ first_ready }}"] }
    solution: |
      import json

      for number in range(1, 21):
          health = json.loads(await check_replica({"replica": f"replica-{number}"}))
          if health["lag_seconds"] < 5 and all(check["ok"] for check in health["checks"]):
              print("Fail over to", health["replica"])
              break
