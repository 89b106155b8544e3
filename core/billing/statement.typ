// The layout of a statement. `pdf.py` words the figures.
#let shown = json(bytes(sys.inputs.shown))
#let grey = luma(95)
#let rule = 0.5pt + luma(195)
#let small(body) = text(size: 7.5pt, fill: grey, body)
#let large(body) = text(size: 22pt, weight: "bold", body)
#let pair(main, detail) = [#main \ #small(detail)]
#let section(title) = block(above: 22pt, below: 8pt, sticky: true, text(size: 11pt, weight: "bold", title))
// A name with no spaces may break anywhere, or it would run over the figures beside it.
#let name(written) = {
  show regex("[\p{Latin}\p{Cyrillic}\p{Greek}!-~]{25,}"): run => run.text.clusters().map(box).join()
  written
}
#let ruled = table.with(stroke: (x, y) => (bottom: if y == 0 { 0.8pt } else { rule }), inset: (x: 4pt, y: 6pt))
#let headings(..titles) = table.header(..titles.pos().map(each => table.cell(align: bottom, small(each))))

#set document(title: "Statement for " + shown.month + ": " + shown.workspace)
#set text(font: ("Noto Sans", "Noto Sans CJK JP"), size: 9pt, lang: "en")
#set par(leading: 0.55em)
#set page(paper: "a4", margin: (x: 17mm, top: 20mm, bottom: 26mm), footer: context small[
  #line(length: 100%, stroke: rule)
  Statement #shown.uid #h(1fr) Page #counter(page).display("1 of 1", both: true) \
  SHA-256 #shown.sha256
])
#pdf.attach(
  shown.file_name, bytes(sys.inputs.file),
  relationship: "source", mime-type: "application/json", description: "The statement's data",
)

#grid(
  columns: (1fr, auto),
  align: (left + bottom, right + bottom),
  stack(spacing: 9pt, text(size: 12pt, fill: grey)[Model inference, #shown.month], large[Statement]),
  stack(spacing: 9pt, small[Amount due, US dollars], large(shown.due)),
)
#v(6pt)
#line(length: 100%, stroke: 1pt)
#v(4pt)
#grid(
  columns: (1fr, 1fr, auto),
  column-gutter: 16pt,
  [#small[From] \ #name(shown.issuer)],
  [#small[To] \ #name(shown.workspace) \ #small(shown.workspace_uid)],
  [#small[Period] \ #shown.period \ #small[Closed #shown.closed]],
)

#section[Metered answers]
#if shown.lines == () [No answer was metered in this month.] else {
  ruled(
    columns: (1fr,) + (auto,) * 7,
    align: (left,) + (right,) * 7,
    headings[Agent and model][Answers][Uncached \ input tokens][Cached \ input tokens][Output \ tokens][At the \ billing price][Billed \ share][Amount],
    ..shown.lines.map(each => (
      [
        #name(each.agent) \
        #small[
          #name(each.model) in place of #name(each.current_model), #each.origin
          #if each.late != none [\ #text(fill: black, weight: "bold", each.late)]
        ]
      ],
      each.answers,
      ..each.tokens.map(tokens => pair(..tokens)),
      each.cost,
      pair(..each.percentage),
      each.amount,
    ).map(table.cell.with(breakable: false))).flatten(),
  )
}

#block(breakable: false, width: 100%, above: 12pt, align(right, table(
  columns: (auto, auto),
  align: (left, right),
  stroke: none,
  inset: (x: 4pt, y: 4pt),
  column-gutter: 24pt,
  [Metered], shown.metered,
  [Minimum for the month], shown.minimum,
  table.hline(stroke: 0.8pt),
  strong(if shown.minimum_applies [Amount due (the minimum)] else [Amount due]), strong(shown.due),
  ..if shown.saved != none {
    ([Your current models would have charged], shown.current_models_cost, [Saved], shown.saved)
      .map(text.with(fill: grey))
  },
)))

#if shown.plans != () {
  section[Plans in force]
  ruled(
    columns: (auto, 1fr, 1fr, auto, auto, auto),
    align: (left,) * 3 + (right,) * 3,
    headings[Plan][From, UTC][Until, UTC][Billed share][Monthly minimum][Share of the month],
    ..shown.plans.flatten(),
  )
}

#section[How this is worked out]
#set text(size: 8pt, fill: grey)
Each answer's tokens are priced at what the model it replaced charges per million, and the plan's share of that is billed.
A line is worked out exactly and then rounded half up to the cent. The month's minimum is each plan's, for its share of the
month, rounded once. The amount due is the metered total or that minimum, whichever is higher.

The data is attached to this PDF as #box(shown.file_name). To check its hash and its arithmetic, run
#box(raw("duetmachines statements verify FILE --sha256 HASH")) with the hash at the foot of this page.
