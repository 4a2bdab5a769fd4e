name: support-chat
description: A chat of six turns with one or two small calls in each. The write stays a direct call in every arm.
model: claude-sonnet-5-5
system: { file: tools/support.md }
volume: { tasks_per_month: 150000, user_gap: 40s }
tools:
  - name: find_orders
    description: >-
      A customer's orders, or one order. Returns a JSON list of {order_id, customer_id, status, item, total,
      payment_method, payment_id, tracking_id, ordered_on}. status is packing, shipped, delivered or cancelled.
    input_schema:
      type: object
      properties: { customer_id: { type: string }, order_id: { type: string } }
    source: { table: tools/orders.csv }
    latency: 80ms
  - name: track_shipment
    description: A parcel's scans, oldest first. Returns a JSON list of {tracking_id, scanned_at, place, event}.
    input_schema: { type: object, properties: { tracking_id: { type: string } }, required: [tracking_id] }
    source: { table: tools/shipments.csv }
    latency: 400ms
  - name: get_returns_policy
    description: The shop's rules for returns. Returns a JSON object {days, postage, condition}.
    input_schema: { type: object, properties: {} }
    source: { text: '{"days": 30, "postage": "free", "condition": "unused, or faulty"}' }
  - name: cancel_order
    description: Cancels an order that is still being packed, and refunds it. Returns a JSON object {cancelled, refund_days}.
    input_schema: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
    source: { text: '{"cancelled": true, "refund_days": 3}' }
    effect: write
    stub: '{"cancelled": true, "refund_days": 3}'
    caller: direct
    latency: 500ms
tasks:
  - id: late-parcel
    prompt:
      - Hello, which of my orders are still open?
      - Where is the pan?
      - And when did the lamp arrive?
      - Its clamp is cracked. Can I still send it back?
      - Good. Please cancel the tablecloth, if it has not left yet.
      - Thanks. How much was the lamp again?
    expect:
      number: 48.5
      calls: [{ tool: cancel_order, args: { order_id: A-1045 } }]
    solution:
      - |
        import json
        orders = json.loads(await find_orders({"customer_id": "C-207"}))
        for order in orders:
            if order["status"] in ("packing", "shipped"):
                print(order["order_id"], order["item"], order["status"])
      - |
        scans = json.loads(await track_shipment({"tracking_id": "TR-88457"}))
        print(scans[-1]["place"], scans[-1]["event"])
      - |
        scans = json.loads(await track_shipment({"tracking_id": "TR-88120"}))
        print("Delivered at", scans[-1]["scanned_at"])
      - |
        policy = json.loads(await get_returns_policy({}))
        print(f"Returns are taken for {policy['days']} days, and postage is {policy['postage']}.")
      - |
        order = json.loads(await find_orders({"order_id": "A-1045"}))[0]
        if order["status"] == "packing":
            outcome = json.loads(await cancel_order({"order_id": "A-1045"}))
            print(f"Cancelled. The refund takes {outcome['refund_days']} days.")
      - |
        lamp = json.loads(await find_orders({"order_id": "A-1041"}))[0]
        print(f"The lamp cost ${lamp['total']:.2f}.")
arms:
  direct: { mode: direct }
  programmatic: { mode: programmatic }
  self-hosted: { mode: self-hosted }
