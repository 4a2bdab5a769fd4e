# What the SDK scripts ask `serve --simulate` about. They bring their own definition of the tool, and their own results.
model: claude-sonnet-5-5
tools:
  - name: bin_stock
    description: The stock of one bin. Returns a JSON object {units}.
    input_schema: { type: object, properties: { bin: { type: string } }, required: [bin] }
    source: { text: '{"units": 4}' }
tasks:
  - id: total
    prompt: How many units are in bins A1 and A2?
    solution: |
      import asyncio, json
      replies = await asyncio.gather(bin_stock({"bin": "A1"}), bin_stock({"bin": "A2"}))
      print(sum(json.loads(reply)["units"] for reply in replies), "units")
