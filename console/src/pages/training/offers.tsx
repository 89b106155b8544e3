import { useState } from "react";
import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useModels } from "../../shell/models";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { useHold, type Look } from "../../ui/Form";
import { plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import type { Values } from "../../ui/values";
import { CheckKind, decisiveOf, describePreview } from "../checks/Terms";
import { AddressFields, PriceFields, readUpstream } from "../gateway/UpstreamFields";
import { useOpen } from "../replays/starting";
import { isCandidate, type Training } from "./training";

const SERVE = graphql(`
  mutation ServeTraining($uid: ID!, $upstream: UpstreamInput!, $baseName: String) {
    serveTraining(uid: $uid, upstream: $upstream, baseName: $baseName) {
      __typename
    }
  }
`);
const VERIFYING = graphql(
  `
    query VerificationPreview($training: ID!, $baseModel: String) {
      verificationPreview(training: $training, baseModel: $baseModel) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const VERIFY = graphql(`
  mutation StartVerification($training: ID!, $baseModel: String) {
    startVerification(training: $training, baseModel: $baseModel) {
      ... on Verification {
        uid
      }
    }
  }
`);
const CHECKING = graphql(
  `
    query TrainedCheckPreview($training: ID!, $decisive: DecisiveInput) {
      trainedCheckPreview(training: $training, decisive: $decisive) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const CHECK = graphql(`
  mutation StartTrainedCheck($training: ID!, $decisive: DecisiveInput) {
    startTrainedCheck(training: $training, decisive: $decisive) {
      ... on Check {
        uid
      }
    }
  }
`);
const NOMINATE = graphql(`
  mutation SetTrainedCandidate($training: ID!) {
    setTrainedCandidate(training: $training) {
      __typename
    }
  }
`);

interface Props {
  training: Training;
  look?: Look;
}

export function Serve({ training, look }: Props) {
  const { uid, serving } = training;
  const save = (values: Values) =>
    act(SERVE, { uid, upstream: readUpstream(values), baseName: values.optional("baseName") });
  // A secret in a URL's query comes back masked, and the mask must not be saved in its place.
  const baseUrl = serving?.baseUrl.includes("?") ? undefined : serving?.baseUrl;
  return (
    <FormDialog
      label={serving ? "Change" : "Say where it is served"}
      title="Where the model is served"
      submit="Save"
      look={look}
      needs="ADMIN"
      onSubmit={save}
    >
      {serving && (
        <Notice tone="warn">
          Saving replaces everything here, including the key.
          {isCandidate(training) && " The rollout's candidate stays as it is."}
        </Notice>
      )}
      <AddressFields baseUrl={baseUrl} model={serving?.model} example="https://models.example.com/v1" />
      <Input
        label="Base model there"
        name="baseName"
        defaultValue={serving?.baseName ?? ""}
        hint={`What the same server calls ${training.baseModel}, if it has that too. A verification can then compare the two.`}
      />
      <Input
        label="API key"
        name="apiKey"
        type="password"
        autoComplete="new-password"
        hint={
          serving?.hasKey
            ? "Give it again. Leaving it empty removes the stored key."
            : "It is sealed, and never shown again."
        }
      />
      <PriceFields price={serving?.price} />
      <details>
        <summary>Timeout and header</summary>
        <div className="stack">
          <Input
            label="Timeout (s)"
            name="timeoutSeconds"
            type="number"
            min={1}
            max={3600}
            defaultValue={serving?.timeoutSeconds}
            hint="For an answer."
          />
          <Input
            label="Key header"
            name="keyHeader"
            defaultValue={serving?.keyHeader}
            hint="By default the key goes as a bearer token, or in api-key for Azure."
          />
        </div>
      </details>
    </FormDialog>
  );
}

export function Verify({ training, look }: Props) {
  const open = useOpen(paths.verification);
  return (
    <FormDialog
      label="Verify"
      title={`Verify ${training.serving?.model}`}
      submit="Start the verification"
      look={look}
      needs="ADMIN"
      onSubmit={(values) =>
        act(VERIFY, { training: training.uid, baseModel: values.optional("baseModel") }).then(open)
      }
    >
      <p>Duet replays the agent's tests on the base model and on the trained one. No customer sees it.</p>
      <Base training={training} />
    </FormDialog>
  );
}

function Base({ training: { uid, baseModel, serving } }: Props) {
  const models = useModels();
  const [chosen, choose] = useState("");
  const beside = serving?.baseName;
  const isKnown = !!(chosen || beside);
  useHold(!isKnown);
  return (
    <>
      <Loaded read={models}>
        {(all) => (
          <Select
            label="Base model"
            name="baseModel"
            value={chosen}
            choices={[
              ["", beside ? `${beside}, served beside it` : "Choose from the catalog"],
              ...all.map(({ name }) => name),
            ]}
            hint={`It was trained from ${baseModel}.${beside ? "" : " If the same server has that too, name it under Where it is served."}`}
            onChange={(event) => choose(event.target.value)}
          />
        )}
      </Loaded>
      {isKnown && (
        <JobPreview query={VERIFYING} variables={{ training: uid, baseModel: chosen || null }}>
          {({ testCount }) => (
            <p className="muted">A verification is 2 sides × 5 replays × {plural(testCount, "test")}.</p>
          )}
        </JobPreview>
      )}
    </>
  );
}

export function CheckAgainstLive({ training: { uid: training, serving }, look }: Props) {
  const open = useOpen(paths.check);
  return (
    <FormDialog
      label="Check against live"
      title={`Check ${serving?.model}`}
      submit="Start the check"
      look={look}
      needs="ADMIN"
      onSubmit={(values) => act(CHECK, { training, decisive: decisiveOf(values) }).then(open)}
    >
      <p>Duet replays the agent's tests on live and on {serving?.model}. No customer sees it.</p>
      <CheckKind>
        {(decisive) => (
          <JobPreview query={CHECKING} variables={{ training, decisive }}>
            {describePreview}
          </JobPreview>
        )}
      </CheckKind>
    </FormDialog>
  );
}

export function MakeCandidate({ training: { uid, agent, serving }, look }: Props) {
  const [, navigate] = useLocation();
  const present = agent.rollout?.candidate;
  return (
    <FormDialog
      label="Make it the rollout's candidate"
      title={`Make ${serving?.model} the candidate?`}
      submit="Make it the candidate"
      look={look}
      needs="ADMIN"
      onSubmit={() => act(NOMINATE, { training: uid }).then(() => navigate(paths.rollout(agent.uid)))}
    >
      {present && (
        <Notice tone="warn">
          It replaces the present candidate, {present.model}, and the rollout returns to passthrough.
        </Notice>
      )}
      <p>It serves no customer until you move the rollout on, and that takes a check that passed.</p>
      {!agent.rollout?.incumbent && (
        <p>A rollout also needs the agent's calls to go through the gateway, which is not set up yet.</p>
      )}
    </FormDialog>
  );
}
