import { useState } from "react";
import { act } from "../../api/client";
import { FormDialog } from "../../ui/actions";
import { Select, TextArea } from "../../ui/fields";
import { Answer } from "../graders/Answer";
import { LABEL, MAX_NOTE, WHOLE } from "../review/labels";
import { Panel } from "./Panels";
import type { Whole } from "./whole";

interface Props {
  conversation: Whole;
  categories: string[];
}

export function Labels({ conversation, categories }: Props) {
  const { uid, labels, turns } = conversation;
  const edit = turns.length > 0 && (
    <FormDialog
      label="Label"
      title="Label this conversation"
      submit="Save"
      look="quiet"
      onSubmit={(values) =>
        act(LABEL, {
          uid,
          category: values.optional("category"),
          passed: values.text("label") === "none" ? null : values.text("label") === "pass",
          note: values.optional("note"),
        })
      }
    >
      <Fields conversation={conversation} categories={categories} />
    </FormDialog>
  );
  return (
    <Panel title="Labels" beside={edit}>
      {!labels.length && <p className="muted">Nobody has labelled it.</p>}
      {labels.map(({ category, passed, note, labelledBy }) => (
        <div key={category ?? ""}>
          <div className="row spread">
            <span>{category ?? WHOLE}</span>
            <Answer holds={passed} />
          </div>
          {note && <p className="said">{note}</p>}
          <small>By {labelledBy}</small>
        </div>
      ))}
    </Panel>
  );
}

function Fields({ conversation, categories }: Props) {
  const [category, setCategory] = useState("");
  const given = conversation.labels.find((label) => (label.category ?? "") === category);
  return (
    <>
      <Select
        label="Category"
        name="category"
        choices={[["", WHOLE], ...categories]}
        onChange={(event) => setCategory(event.target.value)}
      />
      <div key={category} className="stack">
        <Select
          label="Your label"
          name="label"
          defaultValue={given ? (given.passed ? "pass" : "fail") : "none"}
          choices={[
            ["none", "No label"],
            ["pass", "Pass"],
            ["fail", "Fail"],
          ]}
        />
        <TextArea label="Note" name="note" maxLength={MAX_NOTE} defaultValue={given?.note ?? ""} />
      </div>
    </>
  );
}
