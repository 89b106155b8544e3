import type { ReactNode } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useViewer } from "../../shell/viewer";
import { Loaded } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Snippet } from "../../ui/Snippet";
import { Badge } from "../../ui/Status";
import { OFTEN_MS } from "./pace";
import { ADD_MODELS, checkASample, tryTraces } from "./snippets";
import { Terminal } from "./Terminal";

const START = graphql(`
  query FirstVerdict {
    models {
      nodes {
        name
        listPrice {
          tiers {
            input
          }
        }
      }
    }
    agents {
      nodes {
        uid
        name
        kind
        tests(first: 0) {
          totalCount
        }
      }
    }
  }
`);
const TRAFFIC = graphql(`
  query HasTraffic($agent: String!) {
    conversations(agent: $agent, first: 1) {
      nodes {
        uid
      }
    }
  }
`);

type Models = ResultOf<typeof START>["models"]["nodes"];
type Pair = [live: string, candidate: string];

/** A sample can only run on what this server's catalog has. The cheapest is its candidate. */
function pairOf(models: Models): Pair | null {
  const price = ({ listPrice }: Models[number]) => Number(listPrice?.tiers[0]?.input ?? Number.MAX_VALUE);
  const [candidate] = models.toSorted((a, b) => price(a) - price(b));
  const live = models.find((model) => model !== candidate);
  return live && candidate ? [live.name, candidate.name] : null;
}

export function FirstVerdict() {
  return (
    <Section
      title="Get your first verdict"
      about="Duet replays an agent's tests on a cheaper model, and says whether anything broke."
    >
      <Loaded read={useRead(START, {}, { every: OFTEN_MS })}>{(found) => <Steps {...found} />}</Loaded>
    </Section>
  );
}

function Steps({ models, agents }: ResultOf<typeof START>) {
  const pair = pairOf(models.nodes);
  const checkable = agents.nodes.filter(({ kind }) => kind !== "ENDPOINT");
  const agent = checkable.find(({ tests }) => tests.totalCount > 0) ?? checkable[0];
  const traffic = useRead(TRAFFIC, { agent: agent?.uid ?? "" }, { enabled: !!agent, every: OFTEN_MS });
  const steps: [title: string, isDone: boolean, how: ReactNode][] = [
    ["Put two models in the catalog", !!pair, <Catalog key="catalog" />],
    ["Add your agent", !!agent, <NewAgent key="agent" pair={pair} />],
    [
      "Give it traffic or tests",
      !!agent?.tests.totalCount || !!traffic.data?.conversations.nodes.length,
      agent ? (
        <Material {...agent} />
      ) : (
        <p>Once there is an agent, send its conversations or write a test.</p>
      ),
    ],
    [
      "Check a cheaper model",
      false,
      <>
        <p>
          Choose a candidate in the agent's Models. You see what the check takes before it starts, and an
          agent without tests gets them from its traffic.
        </p>
        {agent && (
          <div>
            <Link className="button primary" href={paths.models(agent.uid)}>
              Check a model for {agent.name}
            </Link>
          </div>
        )}
      </>,
    ],
  ];
  const next = steps.findIndex(([, isDone]) => !isDone);
  return (
    <ol className="home-list home-steps">
      {steps.map(([title, isDone, how], at) => (
        <li key={title} aria-current={at === next ? "step" : undefined}>
          <details open={at === next}>
            <summary>
              <span className="home-step">
                {at + 1}. {title}
              </span>
              {isDone && <Badge tone="good">Done</Badge>}
            </summary>
            <div className="stack">{how}</div>
          </details>
        </li>
      ))}
    </ol>
  );
}

function Catalog() {
  const needed =
    "A check needs the model that your agent runs today, and one to try. Finding issues in traffic also needs a judge.";
  if (!useViewer().isOperator) {
    return (
      <p>
        {needed} Only the operator, who hosts this server, can add them. Ask for the ones that you want, and
        go on meanwhile.
      </p>
    );
  }
  return (
    <>
      <p>
        {needed} Give the provider its key in <Link href={paths.providers}>Providers</Link> first.
      </p>
      <div>
        <Link className="button primary" href={paths.catalog}>
          Open the catalog
        </Link>
      </div>
      <Snippet label="Or in a terminal on the server" text={ADD_MODELS} />
    </>
  );
}

function Traces({ agent }: { agent: string }) {
  return (
    <div className="stack tight">
      <Snippet label="Take a file of traces to a verdict" text={tryTraces(agent)} />
      <small>
        It reads a message log, or an export from OpenTelemetry, LangSmith, Braintrust or Vapi, and asks
        before it builds tests or checks a model.
      </small>
    </div>
  );
}

function NewAgent({ pair }: { pair: Pair | null }) {
  return (
    <>
      <div>
        <Link className="button primary" href={paths.newAgent}>
          Create an agent
        </Link>
      </div>
      <Terminal />
      <Traces agent="Support" />
      {pair && <Snippet label="Or get a verdict on a sample agent" text={checkASample(...pair)} />}
    </>
  );
}

function Material({ uid, name }: { uid: string; name: string }) {
  return (
    <>
      <p>
        Duet builds tests from real conversations. <Link href={paths.traffic(uid)}>Send some</Link>,{" "}
        <Link href={paths.gateway(uid)}>put the gateway in front of {name}</Link>, or{" "}
        <Link href={paths.tests(uid)}>write a test yourself</Link>.
      </p>
      <Terminal />
      <Traces agent={name} />
    </>
  );
}
