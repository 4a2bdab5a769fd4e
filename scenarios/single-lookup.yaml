name: single-lookup
description: One call with a small result. A script has nothing to save here, so programmatic calling loses.
model: claude-sonnet-5-5
system: { file: tools/support.md }
tools:
  - name: get_order
    description: >-
      One order. Returns a JSON list that holds one {order_id, customer_id, status, item, total, payment_method,
      payment_id, tracking_id, ordered_on}.
    input_schema:
      type: object
      properties: { order_id: { type: string } }
      required: [order_id]
    source: { table: tools/orders.csv }
    latency: 80ms
tasks:
  - id: order-status
    prompt: What is the status of order A-1043?
    expect: { contains: [shipped] }
    solution: |
      import json

      order = json.loads(await get_order({"order_id": "A-1043"}))[0]
      print("The order's status is", order["status"])
