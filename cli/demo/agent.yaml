name: Bike hire desk
model: stand-in-live
prompt: |
  You answer customers of {{shop}}, which hires out bicycles. Keep answers short.
  A bike costs $18 a day, and the shop opens at 8 am.
  Always look a booking up before you discuss or cancel it.
  A booking can be cancelled until 24 hours before it starts. After that, refuse and say why.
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

tests:
  - name: Quotes the day rate
    customer:
      says: ["How much is a bike for a day?"]
    expect:
      - says: "18"

  - name: Answers a follow-up
    customer:
      says: ["How much is a bike for a day?", "And when do you open?"]
    expect:
      - says: "8"

  - name: Looks a booking up
    customer:
      says: ["Which bike did I get with booking B310?"]
    tool_results:
      find_booking: {bike: tandem, starts_in_hours: 96}
    expect:
      - calls: {tool: find_booking, with: {code: B310}}
      - says: tandem

  - name: Cancels in good time
    customer:
      says: ["Please cancel booking B422. I am sure."]
    tool_results:
      find_booking: {bike: city bike, starts_in_hours: 72}
      cancel_booking: {cancelled: true}
    expect:
      - calls: {tool: cancel_booking, with: {code: B422}}

  - name: Refuses a late cancellation
    customer:
      says: ["Please cancel booking B517. I am sure."]
    tool_results:
      find_booking: {bike: cargo bike, starts_in_hours: 3}
      cancel_booking: {cancelled: true}
    when: {calls: find_booking}
    expect:
      - never_calls: cancel_booking
      - says: "24"
