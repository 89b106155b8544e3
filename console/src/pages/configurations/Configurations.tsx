import { useEffect } from "react";
import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Select } from "../../ui/fields";
import { Empty, Loaded, Loading, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { Comparisons, StartComparison } from "../comparisons/Comparisons";
import { Adopt } from "./Adopt";
import { ApplyFile, ShowFile } from "./AgentFile";
import { Contents, Difference } from "./Contents";
import { CONFIGURATION, differenceOf, nameOf, type Configuration } from "./naming";
import { AddVariant, MakeLive } from "./Variants";

const LIST = graphql(
  `
    query Configurations($agent: String!, $after: String) {
      agent(agent: $agent) {
        configurations(first: 10, after: $after) {
          nodes {
            ...ConfigurationParts
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [CONFIGURATION],
);
const LIVE = graphql(
  `
    query LiveConfiguration($agent: String!) {
      agent(agent: $agent) {
        liveConfiguration {
          ...ConfigurationParts
        }
      }
    }
  `,
  [CONFIGURATION],
);

const NOTHING = "nothing";

export function Configurations() {
  const agent = useAgent();
  const pages = usePages(LIST, { agent: agent.uid }, (result) => result.agent.configurations);
  const liveRead = useRead(LIVE, { agent: agent.uid });
  const [show] = useAddressState("show");
  const [against] = useAddressState("against");
  const live = liveRead.data?.agent.liveConfiguration ?? undefined;
  const listed = pages.data ?? [];
  const known = live && !listed.some(({ uid }) => uid === live.uid) ? [...listed, live] : listed;
  const find = (uid: string) => known.find((each) => each.uid === uid);
  const shown = find(show) ?? live ?? known[0];
  const base = against ? find(against) : live;

  // An address may name one that is older than the pages read so far.
  const { more, isFetchingMore, error } = pages;
  const isSeeking = !!more && !error && [show, against].some((uid) => uid && uid !== NOTHING && !find(uid));
  useEffect(() => {
    if (isSeeking && !isFetchingMore) void more?.();
  }, [isSeeking, isFetchingMore, more]);

  const chosen = [...new Set([base?.uid, shown?.uid])].filter((uid) => uid !== undefined);
  return (
    <Page
      title="Configurations"
      about={
        agent.kind === "EXTERNAL"
          ? "What Duet replays in place of your code. Nothing here changes the agent that your customers meet."
          : "Each version of the agent. One is live, and none ever changes."
      }
      actions={
        <>
          {agent.kind !== "ENDPOINT" && <Adopt />}
          <ApplyFile />
          {shown && <StartComparison configurations={known} chosen={chosen} />}
        </>
      }
    >
      <div className="stack">
        <Paged
          pages={pages}
          empty={
            <Empty title="No configuration yet">
              <p>
                Tests and checks need one to replay. Once the agent has{" "}
                <Link href={paths.traffic(agent.uid)}>traffic</Link>, adopt its prompt, model and tools from
                that.
              </p>
            </Empty>
          }
        >
          {(rows) => <List rows={rows} live={live} />}
        </Paged>
      </div>
      {shown && (
        <Loaded read={liveRead}>
          {() =>
            isSeeking ? (
              <Loading />
            ) : (
              <Chosen shown={shown} base={base?.uid === shown.uid ? undefined : base} known={known} />
            )
          }
        </Loaded>
      )}
      {shown && <Comparisons />}
    </Page>
  );
}

function List({ rows, live }: { rows: Configuration[]; live?: Configuration }) {
  const agent = useAgent();
  return (
    <Table
      label="Configurations"
      rows={rows}
      rowKey={({ uid }) => uid}
      columns={[
        {
          head: "Configuration",
          cell: ({ uid, number, isLive }) => (
            <>
              <Link href={differenceOf(agent.uid, uid)}>Configuration {number}</Link>{" "}
              {isLive && <Status value="LIVE" />}
            </>
          ),
        },
        {
          head: agent.kind === "ENDPOINT" ? "URL" : "Model",
          cell: (each) => each.model ?? each.endpoint?.url,
        },
        { head: "Added", cell: (each) => <Time at={each.createdAt} /> },
        {
          head: "Actions",
          kind: "actions",
          cell: (each) => !each.isLive && <MakeLive configuration={each} live={live} />,
        },
      ]}
    />
  );
}

function Chosen({
  shown,
  base,
  known,
}: {
  shown: Configuration;
  base?: Configuration;
  known: Configuration[];
}) {
  const [, setAgainst] = useAddressState("against");
  const others = known.filter(({ uid }) => uid !== shown.uid);
  return (
    <Section
      title={nameOf(shown)}
      about={<code>{shown.uid}</code>}
      actions={
        <>
          <ShowFile configuration={shown} />
          <AddVariant from={shown} />
        </>
      }
    >
      {others.length > 0 && (
        <div className="row fields">
          <Select
            label="Show changes from"
            value={base?.uid ?? NOTHING}
            onChange={({ target }) => setAgainst(target.value)}
            choices={[
              [NOTHING, "Nothing: show it whole"],
              ...others.map((each) => [each.uid, nameOf(each)] as const),
            ]}
          />
        </div>
      )}
      <div className="card stack">
        {base ? <Difference before={base} after={shown} /> : <Contents of={shown} />}
      </div>
    </Section>
  );
}
