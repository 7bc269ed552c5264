# A made-up bot for docs/guides/rasa.md. A language model wrote and labelled its examples.
version: "3.1"

intents: [greet, goodbye, order_pizza, move_delivery, faq]

entities:
- size:
    groups: ["1", "2"]
- topping:
    groups: ["1", "2"]
- place:
    roles: [old, new]

responses:
  utter_greet:
  - text: Hello! What would you like?
  utter_goodbye:
  - text: Goodbye!
  utter_faq/hours:
  - text: We are open from noon to midnight.
  utter_faq/payment:
  - text: We take cards and cash.
