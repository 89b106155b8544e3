import { Stat, Stats } from "../../ui/Figures";
import { count, dollars, plural } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table, type Column } from "../../ui/Table";
import type { Spend } from "./spend";

type Line = Spend["models"][number];

const UNNAMED = "Not named";

export function Spending({ spend }: { spend: Spend }) {
  const notes = caveats(spend);
  return (
    <Section title="Spend" about="The last 30 days' reported tokens, at list prices.">
      <Stats>
        <Stat label="Spent" value={dollars(spend.total)} />
        <Stat
          label="Conversations with a known cost"
          value={`${count(spend.conversationsWithKnownCost)} of ${count(spend.conversations)}`}
        />
        <Stat label="Model calls" value={count(spend.allCalls.calls)} />
      </Stats>
      {notes.length > 0 && (
        <ul className="muted">
          {notes.map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      )}
      {spend.models.length > 0 && (
        <Table
          label="Spend by model"
          rows={spend.models}
          rowKey={(line) => line.model ?? ""}
          columns={[
            { head: "Model", cell: (line) => line.model ?? UNNAMED },
            { head: "Calls", kind: "number", cell: (line) => count(line.calls) },
            tokens("Input tokens", "inputTokens"),
            tokens("Of those, cached", "cachedTokens"),
            tokens("Output tokens", "outputTokens"),
            {
              head: "Cost",
              kind: "number",
              cell: ({ cost, unpricedCalls }) =>
                cost === null && unpricedCalls ? <Badge tone="warn">Unpriced</Badge> : dollars(cost),
            },
          ]}
        />
      )}
      {spend.steps.length > 1 && (
        <Table
          label="Spend by step"
          rows={spend.steps}
          rowKey={({ step }) => step}
          columns={[
            {
              head: "Step",
              cell: ({ step }) => (
                <>
                  {step || UNNAMED} {step === spend.followedStep && <Badge>Checks follow this step</Badge>}
                </>
              ),
            },
            { head: "Models", cell: ({ models }) => models.map(({ model }) => model ?? UNNAMED).join(", ") },
            { head: "Cost", kind: "number", cell: ({ cost }) => dollars(cost) },
          ]}
        />
      )}
    </Section>
  );
}

/** Unknown, and not zero, where no call reports them. */
function tokens(head: string, field: "inputTokens" | "cachedTokens" | "outputTokens"): Column<Line> {
  function cell(line: Line) {
    const silent = line.callsWithoutUsage + (field === "cachedTokens" ? line.callsNotReportingCaching : 0);
    return count(line[field] || line.calls > silent ? line[field] : null);
  }
  return { head, kind: "number", cell };
}

function caveats({ allCalls: calls, reportedCost, conversationsReportingCost }: Spend): string[] {
  const counted: [number, string, string][] = [
    [calls.unpricedCalls, "call", "had no list price, and so no part in the total."],
    [calls.callsWithoutUsage, "call", "reported no tokens, and so had no part in the total."],
    [
      calls.callsNotReportingCaching,
      "call",
      "did not report caching. All that input is at the full rate, so the total may be too high.",
    ],
    [calls.cacheTokensAtInputRate, "cached token", "had no listed cache rate, and paid the full input rate."],
    [
      conversationsReportingCost,
      "conversation",
      `reported a cost, ${dollars(reportedCost)} in all. That is not in the total.`,
    ],
  ];
  return counted
    .filter(([number]) => number)
    .map(([number, noun, rest]) => `${plural(number, noun)} ${rest}`);
}
