import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Facts } from "../../ui/Figures";
import { count, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Section } from "../../ui/Page";

const COVERAGE = graphql(`
  query CheckCoverage($uid: ID!) {
    check(uid: $uid) {
      coverage {
        tests
        imitating
        conversations
        covered
        unclassified
        tools {
          name
          conversations
          tests
          uncheckedArguments
        }
        intents {
          name
          conversations
          tests
        }
      }
    }
  }
`);

type Covers = NonNullable<ResultOf<typeof COVERAGE>["check"]["coverage"]>;

const MOST_NAMED = 12;

export function Coverage({ uid }: { uid: string }) {
  return (
    <Section title="What this check covers" about="A verdict says nothing about what the tests leave out.">
      <Loaded read={useRead(COVERAGE, { uid })}>
        {({ check }) => check.coverage && <Covered covers={check.coverage} />}
      </Loaded>
    </Section>
  );
}

function Covered({ covers }: { covers: Covers }) {
  const { conversations, covered, unclassified, imitating, tools, intents } = covers;
  const unchecked = tools
    .filter((tool) => tool.uncheckedArguments.length)
    .map((tool) => `${tool.name}(${tool.uncheckedArguments.join(", ")})`);
  return (
    <div className="card stack">
      <p>
        {conversations
          ? `The tests cover ${count(covered)} of the latest ${plural(conversations, "conversation")}.`
          : "The agent has no traffic to set the tests against."}
        {unclassified > 0 && ` That leaves out ${count(unclassified)} with no tool or intent to go by.`}
        {imitating > 0 &&
          ` ${count(imitating)} of ${plural(covers.tests, "test")} can show only that the candidate does as live did.`}
      </p>
      {tools.length + intents.length > 0 && (
        <Facts
          of={{
            "Tested tools": named(tools, true),
            "Untested tools": named(tools, false),
            "Tested intents": named(intents, true),
            "Untested intents": named(intents, false),
            "Unchecked arguments": unchecked.join("; ") || null,
          }}
        />
      )}
    </div>
  );
}

function named(all: Covers["intents"], isTested: boolean): string | null {
  const names = all
    .filter((each) => each.tests > 0 === isTested)
    .map(({ name, conversations }) => (conversations ? `${name} (${count(conversations)})` : name));
  const rest = names.length > MOST_NAMED ? ` and ${count(names.length - MOST_NAMED)} more` : "";
  return names.slice(0, MOST_NAMED).join(", ") + rest || null;
}
