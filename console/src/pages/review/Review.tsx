import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Checkbox } from "../../ui/fields";
import { Empty, Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { categoryPath } from "../graders/category";
import { Desk } from "./Desk";
import { WHOLE } from "./labels";
import "./review.css";

const CATEGORIES = graphql(`
  query ReviewCategories($agent: String!) {
    agent(agent: $agent) {
      categories {
        name
        published {
          uid
        }
      }
    }
  }
`);

export function Review() {
  const { uid } = useAgent();
  const [category, setCategory] = useAddressState("category");
  const [flagged, setFlagged] = useAddressState("flagged");
  return (
    <Page
      title="Review"
      about="Pass or fail conversations yourself, so that graders can be measured against you. What they and the judge said is hidden here."
    >
      <Loaded read={useRead(CATEGORIES, { agent: uid })}>
        {({ agent: { categories } }) => {
          const chosen = categories.find((each) => each.name === category);
          const canFlag = !category || !!chosen?.published;
          const flag = category ? { failedCategory: category } : { hasIssue: true };
          const where = { ended: true, unlabelledIn: category, ...(flagged && canFlag ? flag : {}) };
          return (
            <div className="stack">
              <div className="row spread">
                <div className="row" role="group" aria-label="What to label">
                  {["", ...categories.map((each) => each.name)].map((name) => (
                    <button
                      key={name}
                      type="button"
                      aria-pressed={name === category}
                      onClick={() => setCategory(name)}
                    >
                      {name || WHOLE}
                    </button>
                  ))}
                  <Link
                    className="button quiet"
                    href={chosen ? categoryPath(uid, category) : paths.graders(uid)}
                  >
                    {chosen ? "Its grader" : "Add a category"}
                  </Link>
                </div>
                {canFlag && (
                  <Checkbox
                    label={category ? "Only those its grader failed" : "Only those with an issue"}
                    checked={!!flagged}
                    onChange={(event) => setFlagged(event.target.checked ? "yes" : "")}
                  />
                )}
              </div>
              {category && !chosen ? (
                <Empty title={`There is no category named ${category}`}>Choose one above.</Empty>
              ) : (
                <Desk key={JSON.stringify(where)} category={category || null} where={where} />
              )}
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}
