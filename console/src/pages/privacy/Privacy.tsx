import { useState } from "react";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useMay } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, TextArea } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";

const PRIVACY = graphql(`
  query Privacy {
    privacy {
      retentionDays
      redactedPatterns
      redactedKeys
    }
  }
`);
const SET = graphql(`
  mutation SetPrivacy($retention: RetentionInput, $patterns: [String!], $keys: [String!]) {
    setPrivacy(retention: $retention, redactedPatterns: $patterns, redactedKeys: $keys) {
      __typename
    }
  }
`);

type Rules = ResultOf<typeof PRIVACY>["privacy"];

// Not trimmed, since a space at the end of a pattern is part of it.
const linesOf = (text: string) => text.split(/\r?\n/).filter((line) => line.trim());

export function Privacy() {
  const read = useRead(PRIVACY, {});
  const who = useMay("ADMIN") ? "" : " Owners and admins change this.";
  return (
    <Page
      title="Privacy"
      about={`What is taken out of your conversations, and how long the rest is kept.${who}`}
    >
      <Loaded read={read}>
        {({ privacy }) => (
          <>
            <Retention days={privacy.retentionDays} />
            <Redaction rules={privacy} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Retention({ days }: { days: number | null }) {
  return (
    <Section
      title="Retention"
      actions={
        <FormDialog
          label="Change retention"
          submit="Save"
          needs="ADMIN"
          isDangerous
          onSubmit={(values) => act(SET, { retention: { days: values.number("days") } })}
        >
          <RetentionFields days={days} />
        </FormDialog>
      }
    >
      <div className="card stack tight">
        <p className="strong">
          {days === null
            ? "Text is kept for ever."
            : `Text is kept for ${plural(days, "day")} after a conversation's last activity.`}
        </p>
        <p className="muted">
          When a conversation's text is dropped, its tokens, cost and outcomes stay, so spend and savings do
          not change. An agent's present tests keep their copy.
        </p>
      </div>
    </Section>
  );
}

function RetentionFields({ days }: { days: number | null }) {
  const [isForEver, setForEver] = useState(days === null);
  return (
    <>
      <Checkbox
        label="Keep text for ever"
        checked={isForEver}
        onChange={(event) => setForEver(event.target.checked)}
      />
      {!isForEver && (
        <>
          <Input
            label="Days to keep text"
            name="days"
            type="number"
            min={1}
            required
            defaultValue={days ?? ""}
          />
          <Notice tone="warn">
            The text of older conversations is dropped as soon as you save. It cannot be brought back.
          </Notice>
        </>
      )}
    </>
  );
}

function Redaction({ rules }: { rules: Rules }) {
  return (
    <Section
      title="Redaction"
      about="Values are swapped for look-alikes before anything is stored or judged. It is always on."
      actions={
        <FormDialog
          label="Edit your rules"
          submit="Save"
          needs="ADMIN"
          onSubmit={(values) =>
            act(SET, { keys: linesOf(values.raw("keys")), patterns: linesOf(values.raw("patterns")) })
          }
        >
          <TextArea
            label="JSON keys"
            name="keys"
            className="mono"
            defaultValue={rules.redactedKeys.join("\n")}
            hint={
              <>
                One a line, such as <code>dob</code>. Everything under the key is replaced, at any depth.
              </>
            }
          />
          <TextArea
            label="Patterns"
            name="patterns"
            className="mono"
            defaultValue={rules.redactedPatterns.join("\n")}
            hint={
              <>
                One RE2 expression a line, such as <code>MRN-(\d+)</code>. If it has a group, only the first
                is replaced.
              </>
            }
          />
          <p className="muted">
            Rules apply to what arrives from now on. Stored conversations stay as they are.
          </p>
        </FormDialog>
      }
    >
      <div className="card">
        <Facts
          of={{
            "Removed when recognised":
              "Email addresses, phone numbers, card and bank numbers, US social security numbers, and secrets that have a label or a known prefix",
            "Your JSON keys": <RuleList rules={rules.redactedKeys} />,
            "Your patterns": <RuleList rules={rules.redactedPatterns} />,
            "Not removed":
              "Names, street addresses, dates of birth, IP addresses, spelt-out numbers and unlabelled secrets of an unknown form, unless your rules find them",
          }}
        />
      </div>
    </Section>
  );
}

function RuleList({ rules }: { rules: string[] }) {
  if (!rules.length) return "None";
  return (
    <div className="row">
      {rules.map((rule) => (
        <code key={rule}>{rule}</code>
      ))}
    </div>
  );
}
