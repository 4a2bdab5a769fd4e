name: log-triage
description: One large log, boiled down to a few lines. A script keeps the log out of the context.
model: claude-sonnet-5-5
system: { file: tools/on-call.md }
params: { lines: 900 }
tools:
  - name: read_log
    description: >-
      The last hour of a service's request log. Returns plain text with one request a line, in the form
      `TIME LEVEL HOST METHOD PATH status=N [error=CODE] ms=N trace=ID`. LEVEL is INFO or ERROR.
    input_schema:
      type: object
      properties: { service: { type: string } }
      required: [service]
    source: { python: tools/operations.py }
    output_documented: true
    latency: 800ms
tasks:
  - id: top-errors
    prompt: What are the three most common error codes in the log of the checkout service, and how often did each occur?
    expect: solution
    solution: |
      import re
      from collections import Counter

      log = await read_log({"service": "checkout"})
      for code, count in Counter(re.findall(r"error=(\w+)", log)).most_common(3):
          print(f"{code}: {count}")
arms:
  direct: { mode: direct }
  programmatic: { mode: programmatic }
  self-hosted: { mode: self-hosted }
