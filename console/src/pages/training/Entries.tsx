import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Select } from "../../ui/fields";
import { json, plural } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Code } from "../../ui/Snippet";
import { Status } from "../../ui/Status";
import { Transcript } from "../../ui/Transcript";
import { Folded } from "../replays/Folded";

const ENTRIES = graphql(`
  query DatasetEntries($uid: ID!, $split: DatasetSplit, $omission: Omission, $first: Int!, $after: String) {
    dataset(uid: $uid) {
      entries(split: $split, omission: $omission, first: $first, after: $after) {
        nodes {
          conversationUid
          conversationId
          split
          omission
          explanation
          tokens
          example
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  }
`);

type Entry = ResultOf<typeof ENTRIES>["dataset"]["entries"]["nodes"][number];

/** A line of the export. */
interface Line {
  messages: {
    role: string;
    content: string | null;
    tool_calls?: { function: { name: string; arguments: string } }[];
    weight?: number;
  }[];
  tools?: unknown[];
}

/** An entry has its own explanation where there is more to say than the reason's. */
export function Omitted({
  uid,
  omission,
  explanation,
}: { uid: string } & Pick<Entry, "omission" | "explanation">) {
  const agent = useAgent().uid;
  const pages = usePages(ENTRIES, { uid, omission, first: 10 }, (result) => result.dataset.entries);
  return (
    <Paged pages={pages} empty={<p className="muted">None of them is listed any longer.</p>}>
      {(entries) => (
        <ul>
          {entries.map((entry) => (
            <li key={entry.conversationUid}>
              {entry.conversationId === null ? (
                <span className="muted">A deleted conversation</span>
              ) : (
                <Link className="said" href={paths.conversation(agent, entry.conversationUid)}>
                  {entry.conversationId}
                </Link>
              )}
              {entry.explanation !== explanation && <p className="muted">{entry.explanation}</p>}
            </li>
          ))}
        </ul>
      )}
    </Paged>
  );
}

export function Examples({ uid }: { uid: string }) {
  const [chosen, choose] = useAddressState("split");
  const split = chosen === "validation" ? "VALIDATION" : "TRAIN";
  const pages = usePages(ENTRIES, { uid, split, first: 3 }, (result) => result.dataset.entries);
  return (
    <Section
      title="Examples"
      about="As a trainer gets them, newest first."
      actions={
        <Select
          label="Split"
          value={chosen}
          choices={[
            ["", "Train"],
            ["validation", "Validation"],
          ]}
          onChange={(event) => choose(event.target.value)}
        />
      }
    >
      <Paged pages={pages} empty={<p className="muted">This split has no examples.</p>}>
        {(entries) => entries.map((entry) => <Example key={entry.conversationUid} entry={entry} />)}
      </Paged>
    </Section>
  );
}

function Example({ entry }: { entry: Entry }) {
  const agent = useAgent().uid;
  const line = entry.example as Line | null;
  if (!line) return <p className="card muted">This example was erased with its conversation's text.</p>;
  const turns = line.messages.map(({ role, content, tool_calls = [], weight }) => ({
    role,
    text: content ?? "",
    toolCalls: tool_calls.map((call) => call.function),
    weight,
  }));
  return (
    <article className="card stack">
      <div className="row spread">
        <div className="row">
          {entry.split && <Status value={entry.split} />}
          {entry.tokens !== null && <small>About {plural(entry.tokens, "token")}</small>}
        </div>
        <Link href={paths.conversation(agent, entry.conversationUid)}>Open the conversation</Link>
      </div>
      <Transcript
        turns={turns}
        aside={({ weight }) => weight === 0 && "Not learned from: it had another prompt or other tools"}
      />
      {line.tools && (
        <Folded summary={plural(line.tools.length, "tool")}>
          <Code text={json(line.tools)} />
        </Folded>
      )}
    </article>
  );
}
