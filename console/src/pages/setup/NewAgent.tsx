import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { paths } from "../../paths";
import { Input } from "../../ui/fields";
import { Form } from "../../ui/Form";
import { Page, Section } from "../../ui/Page";
import { FileFields, useApplyFile } from "../configurations/AgentFile";

const CREATE = graphql(`
  mutation CreateExternalAgent($name: String!) {
    createAgent(name: $name) {
      ... on Agent {
        uid
      }
    }
  }
`);

const EXAMPLE = `name: Bike hire desk
model: gpt-4o
prompt: You answer for a bike shop, which opens at 8.
tests:
  - name: Knows the opening time
    customer:
      says: ["When do you open?"]
    expect:
      - says: "8"`;

export function NewAgent() {
  const [, navigate] = useLocation();
  const apply = useApplyFile();
  return (
    <Page title="New agent" about="There are two ways to begin.">
      <div className="columns">
        <div className="card">
          <Section
            title="From its traffic"
            about="For an agent that runs in your own code. Name it, send its conversations, and Duet learns its prompt and builds its tests from them."
          >
            <Form
              submit="Create the agent"
              onSubmit={(values) =>
                act(CREATE, { name: values.text("name") }).then(({ uid }) => navigate(paths.traffic(uid)))
              }
            >
              <Input label="Name" name="name" required />
            </Form>
          </Section>
        </div>
        <div className="card">
          <Section
            title="From an agent file"
            about="YAML with a prompt and a model, or an endpoint's URL, and tests. If an agent already has the file's name, the file changes that agent."
          >
            <Form
              submit="Apply the file"
              onSubmit={(values) => apply(values).then(({ uid }) => navigate(paths.models(uid)))}
            >
              <FileFields placeholder={EXAMPLE} />
            </Form>
          </Section>
        </div>
      </div>
    </Page>
  );
}
