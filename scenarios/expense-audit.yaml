# To find the break-even: callcost run scenarios/expense-audit.yaml --simulate --sweep employees=1,2,4,8,16
name: expense-audit
description: A fan-out that fetches every engineer's expense claims and adds them up, as in Anthropic's cookbook.
model: claude-sonnet-4-6
params: { employees: 8 }
volume: { tasks_per_month: 20000 }
tools:
  - name: list_team
    description: |
      Lists everyone who works in one department, whatever their office. Start here when a question is about a whole
      team: the other tools take the ids that this one returns. People who left during the year are not listed, and
      neither are contractors, whose costs arrive as invoices.

      Returns a JSON list with one object for each person:
      - id: the employee id, such as "E001"
      - role: the job title
      - level: junior, mid, senior or staff
      - email: the work address
      - office: the city that the person is based in
      - department: the department that was asked for

      A department that has nobody in it gives an empty list.
    input_schema:
      type: object
      properties:
        department:
          type: string
          description: The department's name in lower case, such as engineering, sales or marketing.
      required: [department]
    source: { python: tools/expenses.py }
    latency: 150ms
  - name: list_expenses
    description: |
      Lists every expense claim that one employee filed in one quarter of the present financial year. Most people file
      between 20 and 50 claims a quarter, and the list is never paged. It holds claims of every category and status,
      so filter it before you add anything up: only an approved claim counts against a budget. A pending claim is still
      with its approver, and a rejected one will not be paid.

      Returns a JSON list with one object for each claim:
      - claim_id: the claim's own id, such as "C104"
      - date: the day of the purchase, as YYYY-MM-DD
      - category: travel, meals, software, equipment, training, office or internet. Flights and hotels are travel
      - description: what was bought, in the employee's words
      - amount: the price with tax, as a number with at most two decimals
      - currency: always "USD", since other currencies are converted on the day of the purchase
      - status: approved, pending or rejected
      - receipt: where the scanned receipt is kept
      - approver_id: the manager who approved the claim, or null if nobody has
      - merchant_id: the seller's id in the supplier register
      - merchant_city: where the purchase was made
      - payment_method: corporate_card, or own_card if the employee is to be paid back
      - project_code: the project that the cost is booked to
      - cost_centre: the budget line that the cost is booked to
      - note: a remark by the finance team, or null

      The claims are in the order in which they were filed, which is not always the order of their dates. An employee
      who filed nothing in the quarter gives an empty list.
    input_schema:
      type: object
      properties:
        employee_id:
          type: string
          description: An id from list_team, such as E001.
        quarter:
          type: string
          enum: [Q1, Q2, Q3, Q4]
          description: The quarter of the financial year, which starts in January.
      required: [employee_id, quarter]
    source: { python: tools/expenses.py }
    latency: 300ms
  - name: get_travel_budget
    description: |
      Looks up how much one employee may spend on travel in a quarter. Nearly everyone has the standard budget of
      $5,000, but the finance team grants a higher one to people whose work takes them to customers. An exception is
      never lower than the standard budget, so there is no need to look up someone who spent less than that.

      Returns a JSON object:
      - employee_id: the id that was asked for
      - has_exception: true if the person has a budget of their own
      - travel_budget: the limit for one quarter, as a number
      - reason: why the exception was granted, or null if there is none
      - currency: always "USD"
    input_schema:
      type: object
      properties:
        employee_id:
          type: string
          description: An id from list_team, such as E001.
      required: [employee_id]
    source: { python: tools/expenses.py }
    latency: 150ms
tasks:
  - id: over-budget
    prompt: >-
      Which people in the engineering department went over their travel budget in Q3? The standard budget is $5,000 a
      quarter, but some people have an exception, so check that for anyone above it. Count only approved claims. Give
      the id, the amount spent and the budget of each person who is over.
    expect: solution
    solution: |
      import asyncio
      import json

      team = json.loads(await list_team({"department": "engineering"}))
      replies = await asyncio.gather(*[list_expenses({"employee_id": p["id"], "quarter": "Q3"}) for p in team])

      spent = {}
      for person, reply in zip(team, replies):
          travel = [c for c in json.loads(reply) if c["category"] == "travel" and c["status"] == "approved"]
          spent[person["id"]] = sum(claim["amount"] for claim in travel)

      above_standard = [person for person, total in spent.items() if total > 5000]
      budgets = await asyncio.gather(*[get_travel_budget({"employee_id": person}) for person in above_standard])

      print("Over their travel budget in the quarter:")
      for person, reply in zip(above_standard, budgets):
          budget = json.loads(reply)["travel_budget"]
          if spent[person] > budget:
              print(f"{person} spent ${spent[person]:,.2f} against a budget of ${budget:,}")
