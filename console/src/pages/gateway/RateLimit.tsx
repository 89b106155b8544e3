import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { FormDialog } from "../../ui/actions";
import { Input } from "../../ui/fields";
import { plural } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";

const SET_LIMIT = graphql(`
  mutation SetGatewayRateLimit($limit: Int!) {
    setGatewayRateLimit(requestsPerMinute: $limit) {
      __typename
    }
  }
`);

export function LimitField({ limit }: { limit: number | null }) {
  return (
    <Input
      label="Requests a minute"
      name="limit"
      type="number"
      min={1}
      max={1_000_000_000}
      required
      defaultValue={limit ?? ""}
      hint="One limit covers all of the workspace's agents."
    />
  );
}

export function RateLimit({ limit }: { limit: number | null }) {
  return (
    <Section
      title="Rate limit"
      about={
        limit !== null &&
        `${plural(limit, "request")} a minute, for all of the workspace's agents together. Any more get a 429, and never reach a model.`
      }
      actions={
        <FormDialog
          label="Set the limit"
          submit="Save"
          needs="ADMIN"
          onSubmit={(values) => act(SET_LIMIT, { limit: Number(values.text("limit")) })}
        >
          <LimitField limit={limit} />
        </FormDialog>
      }
    >
      {limit === null && (
        <Notice tone="bad">Every request gets a 503 until an owner or an admin sets the limit.</Notice>
      )}
    </Section>
  );
}
