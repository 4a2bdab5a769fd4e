name: open-comments
description: >-
  Two dependent calls with middling results, from tools that do not document their output. It has the shape of task T2
  of mcp-code-mode-bench.
model: claude-sonnet-5-5
effort: medium
system: You answer questions about a company's shared drive. End your answer with the JSON asked for.
tools:
  - definitions: tools/documents.json
    source: { python: tools/documents.py }
    output_documented: false # as in the published runs
tasks:
  - id: count-open
    prompt: How many open comment threads does the document "Budget plan 2027" have? Answer as {"open_comments":0}.
    expect: { json: { open_comments: 13 } }
    solution: |
      import json
      import re

      document = re.search(r"## Budget plan 2027\n- id: (\w+)", await list_documents({})).group(1)
      reply = json.loads(await list_comments({"document_id": document, "status": "open"}))
      print(json.dumps({"open_comments": len(reply["comments"])}))
