name: dependent-calls
description: >-
  A chain in which each call needs the result of the one before. Direct mode pays a pass for every link. Try
  --sweep depth=2,4,8,16,32.
model: claude-sonnet-5-5
system: { file: tools/on-call.md }
params: { depth: 12 }
tools:
  - name: get_artifact
    description: >-
      One build artifact. Returns a JSON object {id, kind, name, built_from, built_at, size_mb, signed}. built_from is
      the id of the artifact that it was built from, or null for a base image.
    input_schema:
      type: object
      properties: { artifact_id: { type: string } }
      required: [artifact_id]
    source: { python: tools/operations.py }
    latency: 120ms
tasks:
  - id: base-image
    prompt: Which base image does the release art-1-5c0ffee go back to?
    expect: { contains: [debian-slim-12.7] }
    solution: |
      import json

      artifact = json.loads(await get_artifact({"artifact_id": "art-1-5c0ffee"}))
      while artifact["built_from"]:
          artifact = json.loads(await get_artifact({"artifact_id": artifact["built_from"]}))
      print("The base image is", artifact["name"])
arms:
  direct: { mode: direct }
  programmatic: { mode: programmatic }
  self-hosted: { mode: self-hosted }
