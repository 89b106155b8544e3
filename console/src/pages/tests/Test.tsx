import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Facts } from "../../ui/Figures";
import { json, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Code } from "../../ui/Snippet";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { Transcript } from "../../ui/Transcript";
import { DEFAULT_MAX_TURNS, originOf, TEST, type Definition, type Message } from "./definition";
import { EditTest } from "./EditTest";
import { CallPattern, Expectations } from "./Expectations";
import { Rebuild } from "./StartBuild";

const READ = graphql(
  `
    query Test($uid: ID!) {
      test(uid: $uid) {
        ...TestParts
        agentUid
        definition
        conversationUid
        findingUid
        retiredAt
      }
    }
  `,
  [TEST],
);
const REMOVE = graphql(`
  mutation RemoveTest($uid: ID!) {
    removeTest(uid: $uid) {
      __typename
    }
  }
`);

const BASES = {
  LABEL: "Review passed it.",
  OUTCOME: "It had a good outcome.",
  JUDGMENT: "The judge found no issue in it.",
  IMITATION: "Nothing shows that it went well.",
};

export function Test() {
  const read = useRead(READ, { uid: useUid() });
  return <Loaded read={read}>{({ test }) => <Shown test={test} />}</Loaded>;
}

function Shown({ test }: ResultOf<typeof READ>) {
  const agent = useAgent();
  const definition = test.definition as Definition;
  const isCurrent = !test.retiredAt && test.agentUid === agent.uid;
  return (
    <Page title={test.name} actions={isCurrent && <Actions test={test} />}>
      {test.retiredAt && (
        <Notice>
          <p>
            This is not among <Link href={paths.tests(agent.uid)}>the agent's present tests</Link>. It is kept
            as it was for the runs that played it.
          </p>
        </Notice>
      )}
      {test.setAside && <Notice tone="warn">Its finding is dismissed, so no run takes it.</Notice>}
      <div className="columns">
        <Section title="What is expected">
          <Expectations definition={definition} />
        </Section>
        <Section title="Where it came from">
          <Facts
            of={{
              From: originOf(test),
              Finding: test.findingUid && (
                <Link href={paths.finding(test.agentUid, test.findingUid)}>See the finding</Link>
              ),
              Conversation: test.conversationUid && (
                <>
                  <Link href={paths.conversation(test.agentUid, test.conversationUid)}>Read it</Link>.{" "}
                  {test.basis && BASES[test.basis]}
                </>
              ),
              Intent: definition.intent,
              Added: <Time at={test.createdAt} />,
            }}
          />
        </Section>
      </div>
      <Customer customer={definition.customer} />
      <Given definition={definition} />
    </Page>
  );
}

function Actions({ test }: ResultOf<typeof READ>) {
  const [, navigate] = useLocation();
  return (
    <>
      <FormDialog
        label="Remove"
        title={`Remove “${test.name}”?`}
        isDangerous
        onSubmit={() => act(REMOVE, { uid: test.uid }).then(() => navigate(paths.tests(test.agentUid)))}
      >
        <p>Past runs keep it as it was. If your agent file lists it, applying the file brings it back.</p>
      </FormDialog>
      <Rebuild test={test.uid} />
      <EditTest definition={test.definition as Definition} />
    </>
  );
}

function turnOf({ role, content, tool_calls = [] }: Message) {
  const text = Array.isArray(content)
    ? content.map((part) => part.text ?? `[${part.type}]`).join("\n")
    : (content ?? "");
  return { role, text, toolCalls: tool_calls.map((call) => call.function) };
}

function Customer({ customer }: Pick<Definition, "customer">) {
  const { prefix = [], says = [], goal, max_turns = DEFAULT_MAX_TURNS } = customer;
  const turns = [...prefix, ...says.map((content) => ({ role: "user", content }))].map(turnOf);
  return (
    <Section title="The customer">
      {turns.length > 0 && (
        <Transcript
          turns={turns}
          aside={(_, at) => <Badge>{at < prefix.length ? "Recorded" : "Scripted"}</Badge>}
        />
      )}
      {goal && (
        <div className="card stack tight">
          <small>
            The simulator {turns.length > 0 && "then "}pursues this goal, for at most{" "}
            {plural(max_turns, "turn")}.
          </small>
          <p className="said">{goal}</p>
        </div>
      )}
    </Section>
  );
}

function Given({ definition }: { definition: Definition }) {
  const { recorded_results: recorded = [], tool_results: fixed = {}, values = {} } = definition;
  const results = [...recorded, ...Object.entries(fixed).map(([tool, result]) => ({ tool, result }))];
  return (
    <>
      {results.length > 0 && (
        <Section
          title="Tool results"
          about="No real tool runs. A call with no result here gets a simulated one."
        >
          {results.map(({ result, ...call }, at) => (
            <div key={at} className="stack tight">
              <p>
                <CallPattern call={call} />{" "}
                <Badge>{at < recorded.length ? "Recorded, for one call" : "For every call"}</Badge>
              </p>
              <Code text={typeof result === "string" ? result : json(result)} />
            </div>
          ))}
        </Section>
      )}
      {Object.keys(values).length > 0 && (
        <Section title="Prompt values">
          <Facts of={values} />
        </Section>
      )}
    </>
  );
}
