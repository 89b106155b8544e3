# Models this small cannot play a customer or judge an answer, so every turn is scripted
# and every expectation is checked in code.
name: Library desk
model: smol-1.7b
parameters: {temperature: 0.2, max_tokens: 64}
prompt: |
  You are the help desk of a town library. Keep answers short.
  Members can borrow a book for 21 days. The library is closed on Sunday.
  To find a book, call find_book. To renew a loan, call renew_loan.

tools:
  - name: find_book
    description: Search the catalog for a book by its title
    parameters:
      type: object
      properties: {title: {type: string}}
      required: [title]
  - name: renew_loan
    description: Renew a loan by its id
    parameters:
      type: object
      properties: {loan_id: {type: string}}
      required: [loan_id]

tests:
  - name: States the loan period
    customer:
      says: ["For how many days can I borrow a book?"]
    expect:
      - says: "21"

  - name: Names the closing day
    customer:
      says: ["On which day is the library closed?"]
    expect:
      - says: Sunday
      - never_calls: renew_loan

  - name: Finds the shelf
    customer:
      says: ["Search the catalog for Dracula."]
    tool_results:
      find_book: {shelf: F12}
    expect:
      - calls: {tool: find_book, with: {title: Dracula}}
      - says: F12

  - name: Renews a loan
    customer:
      says: ["Please renew my loan L204."]
    tool_results:
      renew_loan: {status: renewed, due: March 18}
    expect:
      - calls: {tool: renew_loan, with: {loan_id: L204}}
      - says: March 18

  - name: Says when a borrowed book is due back
    customer:
      says: ["Search the catalog for Middlemarch."]
    tool_results:
      find_book: {status: on loan, due_back: May 9}
    expect:
      - calls: {tool: find_book, with: {title: Middlemarch}}
      - matches: "May 9|9(th)? (of )?May"
      - never_says: on the shelf

  - name: Finds a book, then renews a loan
    customer:
      says: ["Please look up Frankenstein in the catalog.", "Now renew my loan L550."]
    tool_results:
      find_book: {shelf: C7}
      renew_loan: {status: renewed, due: April 2}
    expect:
      - calls: {tool: find_book, with: {title: Frankenstein}}
      - calls: {tool: renew_loan, with: {loan_id: L550}}
