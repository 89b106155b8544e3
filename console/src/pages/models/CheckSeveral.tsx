import { useState } from "react";
import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Paged } from "../../ui/Loaded";
import { CheckKind, decisiveOf } from "../checks/Terms";
import { useCatalog } from "./catalogModels";

const SHORTLIST_PREVIEW = graphql(
  `
    query ShortlistPreview($agent: String!, $models: [String!]!, $decisive: DecisiveInput) {
      shortlistPreview(agent: $agent, models: $models, decisive: $decisive) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartShortlist($agent: String!, $models: [String!]!, $decisive: DecisiveInput) {
    startShortlist(agent: $agent, models: $models, decisive: $decisive) {
      ... on Shortlist {
        uid
      }
    }
  }
`);

const MOST = 8;

export function CheckSeveral() {
  const [, navigate] = useLocation();
  const { uid: agent, kind } = useAgent();
  if (kind === "ENDPOINT") return null;
  return (
    <FormDialog
      label="Check several"
      submit="Start the checks"
      onSubmit={async (values) => {
        const started = await act(START, {
          agent,
          models: values.all("model"),
          decisive: decisiveOf(values),
        });
        navigate(paths.shortlist(started.uid));
      }}
    >
      <Choices agent={agent} />
    </FormDialog>
  );
}

function Choices({ agent }: { agent: string }) {
  const [models, setModels] = useState<string[]>([]);
  useHold(!models.length);
  return (
    <>
      <fieldset>
        <legend>Choose up to {MOST} models. Each gets a check of its own.</legend>
        <div className="stack tight models-choices">
          <Paged pages={useCatalog()} empty={<p>The catalog is empty.</p>}>
            {(catalog) =>
              catalog.map(({ name }) => (
                <Checkbox
                  key={name}
                  label={name}
                  name="model"
                  value={name}
                  checked={models.includes(name)}
                  disabled={models.length === MOST && !models.includes(name)}
                  onChange={({ target }) =>
                    setModels(target.checked ? [...models, name] : models.filter((each) => each !== name))
                  }
                />
              ))
            }
          </Paged>
        </div>
      </fieldset>
      <CheckKind>
        {(decisive) =>
          models.length > 0 && (
            <JobPreview query={SHORTLIST_PREVIEW} variables={{ agent, models, decisive }} />
          )
        }
      </CheckKind>
    </>
  );
}
