name: conditional-tool
description: >-
  An earlier result decides which tool comes next. Two branches return a few fields and one a long export, so the mixed
  arm sends only the export through a script.
model: claude-sonnet-5-5
system: You help a web shop's finance team. An order's payment_method says which provider to ask about its payment.
tools:
  - name: get_order
    description: >-
      Finds an order by its id. Returns a JSON list of {order_id, customer_id, status, item, total, payment_method,
      payment_id, tracking_id, ordered_on}. payment_method is card, bank_transfer or wallet.
    input_schema: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
    source: { table: tools/orders.csv }
  - name: get_card_payment
    description: One card payment. Returns a JSON object {payment_id, state, network, disputed}.
    input_schema: { type: object, properties: { payment_id: { type: string } }, required: [payment_id] }
    source: { python: tools/payments.py }
  - name: get_bank_transfer
    description: One bank transfer. Returns a JSON object {payment_id, state, booked_on, returned_on}.
    input_schema: { type: object, properties: { payment_id: { type: string } }, required: [payment_id] }
    source: { python: tools/payments.py }
  - name: export_wallet_ledger
    description: Every wallet payment of the last week. Returns a JSON list of {payment_id, state, amount, fee, batch}.
    input_schema: { type: object, properties: {} }
    source: { python: tools/payments.py }
tasks:
  - file: tools/payment-questions.csv
    prompt: What is the state of the payment for order {{ order }}?
    expect: { contains: ["{{ state }}"] }
    solution: |
      import json

      order = json.loads(await get_order({"order_id": params["order"]}))[0]
      if order["payment_method"] == "card":
          payment = json.loads(await get_card_payment({"payment_id": order["payment_id"]}))
      elif order["payment_method"] == "bank_transfer":
          payment = json.loads(await get_bank_transfer({"payment_id": order["payment_id"]}))
      else:
          ledger = json.loads(await export_wallet_ledger({}))
          payment = [entry for entry in ledger if entry["payment_id"] == order["payment_id"]][0]
      print("The payment is", payment["state"])
arms:
  direct: { mode: direct }
  programmatic: { mode: programmatic }
  mixed: { mode: mixed, callers: { export_wallet_ledger: code, "*": direct } }
