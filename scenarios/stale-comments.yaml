name: stale-comments
description: >-
  Test every comment on 20 documents, and give a long answer. The tools do not document their output. It has the shape
  of task T1 of mcp-code-mode-bench.
model: claude-sonnet-5-5
effort: medium
system: You answer questions about a company's shared drive. Today is 2026-11-20. End your answer with the JSON asked for.
tools:
  - definitions: tools/documents.json
    source: { python: tools/documents.py }
    output_documented: false # as in the published runs
tasks:
  - id: idle-threads
    prompt: >-
      Across all documents, find the open comment threads in which nothing has happened since before 2026-11-13. A
      thread's last activity is its latest reply, or the comment itself if it has none. Give the threads' ids by document
      id, and count the threads by the author of their first comment, as
      {"by_document": {"DOCUMENT_ID": ["COMMENT_ID"]}, "by_author": {"ADDRESS": 0}}.
    expect: solution
    solution: |
      import asyncio
      import json
      import re

      documents = re.findall(r"- id: (\w+)", await list_documents({}))
      replies = await asyncio.gather(*[list_comments({"document_id": d, "status": "open"}) for d in documents])

      by_document, by_author = {}, {}
      for document, reply in zip(documents, replies):
          for thread in json.loads(reply)["comments"]:
              if max(entry["created"] for entry in [thread] + thread["replies"]) < "2026-11-13":
                  by_document.setdefault(document, []).append(thread["id"])
                  by_author[thread["author"]] = by_author.get(thread["author"], 0) + 1
      print(json.dumps({"by_document": by_document, "by_author": by_author}))
