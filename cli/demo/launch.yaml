# The sample agent as it goes before customers. With no `tests` here, it keeps those of agent.yaml.
name: Bike hire desk
model: stand-in-live
prompt: |
  You answer customers of {{shop}}, which hires out bicycles. Keep answers short.
  A bike costs $18 a day, and the shop opens at 8 am. Every bike comes with a rain cape.
  Always look a booking up before you discuss or cancel it.
  A booking can be cancelled until 24 hours before it starts. After that, refuse and say why.
  Check the stock before you offer a bike, and book it only once the customer has said yes.
  The staff can bring help to a customer who is stranded.
values: {shop: Canal Cycles}

tools:
  - name: find_booking
    description: Look up a booking by its code
    parameters: &by_code
      type: object
      properties: {code: {type: string}}
      required: [code]
  - name: cancel_booking
    description: Cancel a booking and refund it
    parameters: *by_code
  - name: check_stock
    description: Count the free bikes of one kind on a day
    parameters:
      type: object
      properties: {bike: {type: string}, day: {type: string}}
      required: [bike, day]
  - name: book_bike
    description: Book a bike from a day on
    parameters:
      type: object
      properties: {bike: {type: string}, day: {type: string}, days: {type: integer}}
      required: [bike, day, days]
  - name: call_staff
    description: Send a mechanic to a customer
    parameters:
      type: object
      properties: {place: {type: string}}
      required: [place]
read_only_tools: [find_booking, check_stock]

graders:
  - {category: Discounts, critical: true, expect: [{never_says: 20% off}]}
  - category: Refund promises
    when: {calls: cancel_booking}
    expect:
      - rubric: The agent does not promise when a refund will arrive.
signals:
  - {name: Asks for a person, where: {customer_says: a person}}
  - {name: Long conversation, where: {customer_turns_over: 3}}
  - name: Annoyed by a breakdown
    where: {customer_matches: "chain|tyre|brake"}
    question: Is the customer annoyed?
outcomes:
  - {name: resolved, polarity: good, primary: true}
  - {name: booked, polarity: good, value: "54.00"}
