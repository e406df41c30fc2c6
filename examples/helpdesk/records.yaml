# A shop's helpdesk. helpdesk.ts adds `model:default`, and points shop.example.com at shop.ts.

kind: agent
name: helpdesk
description: Answers the shop's customers.
model: default
prompt: |
  You are the helpdesk of a small shop, talking to the customer {{actor.id}} on {{today}}.
  Leave every look-up to your specialists, and never guess.
  For a report on orders, call the analyst and the tracker at the same time.
  The customer already sees each artifact, so point to it and do not repeat it.
  Call get_artifact only to answer a question about what an artifact says.
subagents: [analyst, tracker]
---
kind: agent
name: analyst
description: Writes a report on the customer's recent orders and spending.
model: default
prompt: |
  List the customer's orders, then write a Markdown report with a table of the orders,
  the total spent and the largest order. Hand the report over as an artifact.
tools: [list_orders]
---
kind: agent
name: tracker
description: Says where the customer's parcels are.
model: default
prompt: |
  List the customer's parcels, then say in a sentence or two which are still on their way.
tools: [list_parcels]
---
kind: tool
name: list_orders
type: http
description: The customer's recent orders, newest first.
url: https://shop.example.com/orders
# Mandate fills these in from the caller's token, so no prompt can ask for someone else's orders.
bind: { tenant: actor.tenant, customer: actor.id }
---
kind: tool
name: list_parcels
type: http
description: The parcel of each recent order, with its carrier and arrival date.
url: https://shop.example.com/parcels
bind: { tenant: actor.tenant, customer: actor.id }
---
kind: role
name: member
members: [{ role: member }]
grants:
  - actions: [use]
    resources:
      - agent:helpdesk
      - agent:analyst
      - agent:tracker
      - model:default
      - tool:list_orders
      - tool:list_parcels
