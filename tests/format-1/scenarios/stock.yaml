# Frozen with its fixtures and results. Do not edit or record again.
name: stock
model: claude-sonnet-5-5
system: You keep a warehouse's stock.
tools:
  - name: bin_stock
    description: "One bin. Returns a JSON list of {bin, units, note}."
    input_schema: { type: object, properties: { bin: { type: string } } }
    source: { table: bins.csv }
  - name: reorder
    description: "Orders more. Returns a JSON object {ok}."
    input_schema: { type: object, properties: { bin: { type: string } } }
    source: { command: [sh, -c, exit 1] }
    effect: write
tasks:
  - id: restock
    prompt: [Which of the bins A1 and B2 is empty?, Order more for it.]
    expect: { contains: [Ordered], calls: [{ tool: reorder, args: { bin: B2 } }] }
    solution:
      - |
        import asyncio, json
        bins = [json.loads(rows)[0] for rows in await asyncio.gather(bin_stock({"bin": "A1"}), bin_stock({"bin": "B2"}))]
        print([row["bin"] for row in bins if row["units"] == 0])
      - |
        await reorder({"bin": "B2"})
        print("Ordered")
arms:
  direct: { mode: direct, effort: low, parallel: false }
  programmatic: { mode: programmatic }
  search: { mode: mixed, tool_search: bm25, cache: cold }
  self-hosted: { mode: self-hosted, cache: none }
commit_fixtures: true
