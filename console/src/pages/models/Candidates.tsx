import { useState } from "react";
import { Link } from "wouter";
import { Verdict } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { runningModel, useAgent } from "../../shell/AgentFrame";
import { count, dollars } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { MakeItPass } from "../checks/offers";
import { StartCheck } from "../checks/StartCheck";
import { usePatchedPasses } from "../fixes/patchedPasses";
import { CheckSeveral } from "./CheckSeveral";
import type { Candidate, Spend } from "./spend";

const FEW = 6;

export function Candidates({ spend }: { spend: Spend }) {
  const [showsAll, setShowsAll] = useState(false);
  const { candidates, followedCost, followedStep, steps } = spend;
  const shown = candidates.filter((each, at) => showsAll || at < FEW || each.check);
  const tokens = steps.length > 1 && followedStep ? `the ${followedStep} step's tokens` : "the same tokens";
  return (
    <Section
      title="Cheaper models"
      about={`What ${tokens} would have cost at each list price. A projection says nothing about how a model behaves: a check does.`}
      actions={<CheckSeveral />}
    >
      <Table<Candidate | null>
        label="Cheaper models"
        rows={[null, ...shown]}
        rowKey={(each) => each?.model.name ?? ""}
        columns={[
          { head: "Model", cell: (each) => each?.model.name ?? <span className="strong">Production</span> },
          { head: "30 days' cost", cell: (each) => <Bar candidate={each} spent={followedCost} /> },
          { head: "Less by", kind: "number", cell: (each) => each && dollars(each.saving) },
          { head: "Evidence", cell: (each) => each && <Evidence check={each.check} /> },
          { head: "Actions", kind: "actions", cell: (each) => each && <Actions candidate={each} /> },
        ]}
      />
      {shown.length < candidates.length && (
        <div>
          <button onClick={() => setShowsAll(true)}>Show all {count(candidates.length)} models</button>
        </div>
      )}
    </Section>
  );
}

/** Without a candidate, it is production's own. */
function Bar({ candidate, spent }: { candidate: Candidate | null; spent: string | null }) {
  const cost = candidate ? candidate.cost : spent;
  const kind = candidate ? (candidate.check?.verdict ?? "PROJECTION") : "SPENT";
  return (
    <div className="models-bar">
      <span>{dollars(cost)}</span>
      <div aria-hidden="true">
        <i data-kind={kind} style={{ width: `${(Number(cost) / Number(spent)) * 100}%` }} />
      </div>
    </div>
  );
}

function Evidence({ check }: { check: Candidate["check"] }) {
  if (!check) return <Badge>Projection</Badge>;
  return (
    <Link href={paths.check(check.uid)}>
      <Verdict check={check} />
    </Link>
  );
}

function Actions({ candidate: { model, check } }: { candidate: Candidate }) {
  const patched = usePatchedPasses()(check);
  if (model.name === runningModel(useAgent())) return <Badge>Live</Badge>;
  return (
    <>
      {patched && (
        <Link className="button quiet" href={paths.check(patched.uid)}>
          Passes with a patch
        </Link>
      )}
      {check?.offersMakeItPass && !patched && <MakeItPass check={check.uid} look="quiet" />}
      <StartCheck model={model.name} label={check ? "Check again" : "Check"} look="quiet" />
    </>
  );
}
