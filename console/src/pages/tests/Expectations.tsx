import { plural } from "../../ui/format";
import type { Call, Definition, Expectation } from "./definition";

export function CallPattern({ call }: { call: Call }) {
  const given = Object.entries(call.with ?? {}).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return <code>{given.length ? `${call.tool}(${given.join(", ")})` : call.tool}</code>;
}

export function Expectations({ definition: { when, expect } }: { definition: Definition }) {
  return (
    <div className="stack tight">
      <p className="muted">
        The point checked is <Point when={when} />.
      </p>
      <ul>
        {expect.map((expectation, at) => (
          <li key={at} className="said">
            <Expected {...expectation} />
          </li>
        ))}
      </ul>
    </div>
  );
}

function Point({ when }: Pick<Definition, "when">) {
  if (when?.calls)
    return (
      <>
        where the agent calls <CallPattern call={when.calls} />
      </>
    );
  if (when?.says) return `where the agent says “${when.says}”`;
  return when?.turn
    ? `the answer to the customer's turn ${when.turn}`
    : "the answer to the customer's last turn";
}

function Expected({ says, never_says, matches, calls, never_calls, only_calls, rubric }: Expectation) {
  if (says) return `It says “${says}”.`;
  if (never_says) return `It never says “${never_says}”.`;
  if (matches)
    return (
      <>
        Something that it says matches <code>{matches}</code>.
      </>
    );
  if (calls)
    return (
      <>
        It calls <CallPattern call={calls} />.
      </>
    );
  if (never_calls)
    return (
      <>
        It never calls <CallPattern call={never_calls} />.
      </>
    );
  if (!only_calls) return `The verifier finds that this holds: ${rubric}`;
  const { required = [], optional = [], at_least } = only_calls;
  if (!required.length && !optional.length) return "It calls no tool.";
  return (
    <>
      It makes only these calls{at_least ? `, and at least ${plural(at_least, "call")} in all` : ""}:
      <ul>
        {[...required, ...optional].map((call, at) => (
          <li key={at}>
            <CallPattern call={call} /> {at < required.length ? "exactly once" : "as often as it likes"}
          </li>
        ))}
      </ul>
    </>
  );
}
