# Measures ../app.py as it is. It needs `pip install anthropic`.
agent:
  command: [python3, ../app.py, "{{ prompt }}"]
  read: [list_stores, get_returns]
  stubs: { email_manager: sent }

tasks:
  - id: most-refunded
    prompt: Which store refunded the most this month? Tell its manager.
    expect: { contains: [Cardiff], calls: [{ tool: email_manager, args: { store: Cardiff } }] }
    solution: |
      import json
      totals = {}
      for store in json.loads(await list_stores({})):
          totals[store] = sum(row["amount"] for row in json.loads(await get_returns({"store": store})))
      worst = max(totals, key=lambda store: totals[store])
      await email_manager({"store": worst, "text": "Your store refunded the most this month."})
      print(worst, totals[worst])

volume: { tasks_per_month: 10000 }
