import { words } from "../../ui/format";
import { clausesOf, CONDITIONS, EXPECTATIONS, POINTS, type Clause, type Kinds } from "./clauses";

function lines(stored: unknown, kinds: Kinds, lead = "") {
  return clausesOf(stored, kinds).map((clause, at) => {
    const { kind, value } = readable(clause);
    const said = kinds[kind] ?? words(kind);
    return (
      <li key={at} className="said">
        <span className="muted">{lead ? `${lead} ${said.toLowerCase()}` : said}</span>{" "}
        {kind === "rubric" ? <q>{value}</q> : <code>{value}</code>}
      </li>
    );
  });
}

/** A clause that is edited as JSON is still read as a sentence. */
function readable(clause: Clause): Clause {
  const entries = clause.kind === "json" ? Object.entries(JSON.parse(clause.value) as object) : [];
  const [only] = entries;
  if (!only || entries.length > 1) return clause;
  const [kind, given] = only;
  return { kind, value: given.tool ? `${given.tool}(${JSON.stringify(given.with)})` : JSON.stringify(given) };
}

export function GraderRule({ when, expectations }: { when?: unknown; expectations: unknown }) {
  return (
    <ul className="graders-rule">
      {lines(when, POINTS, "Applies once")}
      {lines(expectations, EXPECTATIONS)}
    </ul>
  );
}

export interface SignalDefinition {
  where?: unknown;
  question?: string;
}

export function SignalRule({ definition: { where, question } }: { definition: SignalDefinition }) {
  return (
    <ul className="graders-rule">
      {lines(where, CONDITIONS)}
      {question && (
        <li className="said">
          <span className="muted">The judge says yes to</span> <q>{question}</q>
        </li>
      )}
    </ul>
  );
}
