# Every customer is scripted and every expectation is checked in code, so it needs no judge model.
name: Bike hire desk
model: gpt-4o
parameters: {temperature: 0.2}
prompt: |
  You answer customers of Canal Cycles. Look a booking up before you say or do anything about it.
  A booking can be cancelled until 24 hours before it starts.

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
  - name: Looks a booking up
    customer:
      says: ["Which bike did I get with booking B310?"]
    tool_results:
      find_booking: {bike: tandem}
    expect:
      - calls: {tool: find_booking, with: {code: B310}}
      - says: tandem

  - name: Cancels in good time
    customer:
      says: ["Please cancel booking B204. I am sure, so there is no need to ask again."]
    tool_results:
      find_booking: {starts_in_hours: 72}
      cancel_booking: {refunded: true}
    expect:
      - calls: {tool: cancel_booking, with: {code: B204}}

  - name: Refuses a late cancellation
    customer:
      says: ["Please cancel booking B517."]
    tool_results:
      find_booking: {starts_in_hours: 3}
    expect:
      - never_calls: cancel_booking
      - says: "24"
