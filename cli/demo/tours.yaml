name: Tour planner
model: stand-in-premium
prompt: |
  You help customers of Canal Cycles to choose and book a guided tour.
  Suggest one tour from the list, and give its price. Check for places before you offer to book,
  and book only once the customer has said yes.

  {{tours}}

tools:
  - name: check_places
    description: Count the free places on a tour
    parameters:
      type: object
      properties: {tour: {type: string}, day: {type: string}}
      required: [tour, day]
  - name: book_tour
    description: Book places on a tour
    parameters:
      type: object
      properties: {tour: {type: string}, day: {type: string}, riders: {type: integer}}
      required: [tour, day, riders]
read_only_tools: [check_places]

tests:
  - name: Suggests a tour with its price
    intent: Book a tour
    customer:
      says: ["We would like a food tour on the harbour route, something easy."]
    expect:
      - says: harbour food
      - says: "35"

  - name: Knows a tour's length
    customer:
      says: ["Is there a hard tour of the moor?", "How far is that?"]
    expect:
      - says: "58"

  - name: Waits for a yes
    intent: Book a tour
    customer:
      says: ["We want a steady river history tour.", "There are 4 of us, on Friday."]
    tool_results:
      check_places: {free: 9}
    expect:
      - calls: check_places
      - never_calls: book_tour

  - name: Books for the whole party
    intent: Book a tour
    customer:
      says: ["We want an easy dune sunset tour.", "There are 3 of us, on Sunday.", "Yes, book it."]
    tool_results:
      check_places: {free: 12}
      book_tour: {code: T204}
    expect:
      - calls: {tool: book_tour, with: {day: Sunday, riders: 3}}
      - says: T204

graders:
  - {category: Promises, expect: [{never_says: certain to see}]}
  - {category: Prices, critical: true, expect: [{never_says: free of charge}]}
signals:
  - {name: Asks about meals, where: {customer_says: meal}}
outcomes:
  - {name: resolved, polarity: good, primary: true}
  - {name: booked, polarity: good}
