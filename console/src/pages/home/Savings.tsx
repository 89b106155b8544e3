import { useState } from "react";
import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { Stat, Stats } from "../../ui/Figures";
import { cents, month, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { SELDOM_MS } from "./pace";

const SAVINGS = graphql(`
  query HomeSavings {
    savings {
      gross
      net
      isCatchingUp
      months {
        month
        net
        lines {
          whyNotMeasured
        }
      }
      provisionalSwitches {
        uid
      }
    }
  }
`);
const MONTHS_SHOWN = 2;

const amount = (net: string | null) => (net === null ? "Not measured" : cents(net));

function sourcesOf(lines: { whyNotMeasured: string | null }[]): string {
  const whys = lines.flatMap((line) => line.whyNotMeasured ?? []);
  const measured = lines.length - whys.length;
  if (!measured) return [...new Set(whys)].join(" ");
  return `Net, from ${plural(measured, "switch", "switches")}${whys.length ? `, with ${whys.length} more not measured` : ""}`;
}

export function Savings() {
  const read = useRead(SAVINGS, {}, { every: SELDOM_MS });
  const [thisMonth] = useState(() => new Date().toISOString().slice(0, 7));
  return (
    <Section title="Savings" actions={<Link href={paths.savings}>All savings</Link>}>
      <Loaded read={read}>
        {({ savings: { gross, net, months, isCatchingUp, provisionalSwitches: provisional } }) => (
          <>
            {isCatchingUp && (
              <Notice tone="busy">
                Conversations are still being added up, so these figures will change.
              </Notice>
            )}
            {months.length ? (
              <Stats>
                <Stat
                  label="Net, in all"
                  value={amount(net)}
                  note={
                    gross === null
                      ? "No switch could be measured yet"
                      : `${cents(gross)} before lost outcomes`
                  }
                />
                {months
                  .slice(-MONTHS_SHOWN)
                  .toReversed()
                  .map((each) => (
                    <Stat
                      key={each.month}
                      label={`${month(each.month)}${each.month === thisMonth ? ", so far" : ""}`}
                      value={amount(each.net)}
                      note={sourcesOf(each.lines)}
                    />
                  ))}
              </Stats>
            ) : (
              <p className="card muted">
                Savings are measured from the day that an agent switches to a cheaper model.
              </p>
            )}
            {provisional.length > 0 && (
              <small>
                Not counted: {plural(provisional.length, "provisional switch", "provisional switches")}.
              </small>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}
