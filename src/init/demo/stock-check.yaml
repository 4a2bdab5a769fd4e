# A sample with made-up data. Put your own tools and tasks in its place.
name: stock-check
model: claude-sonnet-5-5
system: You answer questions about warehouse stock. Be brief.

tools:
  # Say what each tool returns: a script has to parse it.
  - name: list_warehouses
    description: All warehouses. Returns a JSON list of {warehouse_id, region}.
    input_schema: { type: object }
    source: { table: stock-check/warehouses.csv }
  - name: get_stock
    description: >-
      The stock of one warehouse. Returns a JSON list of
      {warehouse_id, sku, item, on_hand, reorder_level, supplier, last_counted}.
    input_schema:
      type: object
      properties: { warehouse_id: { type: string } }
      required: [warehouse_id]
    # The rows whose columns equal the arguments. Other sources: text, python, recorded, command, http.
    source: { table: stock-check/stock.csv }

tasks:
  - id: reorder
    prompt: Which SKUs are below their reorder level, and in which warehouses?
    expect: { contains: [SKU-1008, SKU-1020, SKU-1027] }
    # Only --simulate needs this: it shows which calls the task takes and how long the answer is.
    solution: |
      import asyncio, json
      warehouses = json.loads(await list_warehouses({}))
      replies = await asyncio.gather(*[get_stock({"warehouse_id": w["warehouse_id"]}) for w in warehouses])
      for reply in replies:
          for line in json.loads(reply):
              if line["on_hand"] < line["reorder_level"]:
                  print(line["warehouse_id"], line["sku"])

arms:
  direct: { mode: direct }
  programmatic: { mode: programmatic }

volume: { tasks_per_month: 10000 }
