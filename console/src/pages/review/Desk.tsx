import { useRef, useState } from "react";
import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useTell } from "../../ui/Dialog";
import { count } from "../../ui/format";
import { Empty, Loaded, Loading } from "../../ui/Loaded";
import { RefusalNotice } from "../../ui/Notice";
import { Time } from "../../ui/Time";
import { Transcript } from "../../ui/Transcript";
import { Answer } from "../graders/Answer";
import { categoryPath } from "../graders/category";
import { useKeys } from "./keys";
import { MAX_NOTE } from "./labels";
import { useLabels, useQueue, type Label, type Where } from "./queue";

export function Desk({ category, where }: { category: string | null; where: Where }) {
  const agent = useAgent();
  const [position, setPosition] = useState(0);
  const [notes, setNotes] = useState<Record<string, string>>({});
  const [done, setDone] = useState<{ position: number; before: Label | null }[]>([]);
  const queue = useQueue(agent.uid, where, position);
  const tell = useTell();
  const { labels, set, isSaving, failures } = useLabels(agent.uid, category, ({ conversation, refusal }) =>
    tell(`The label on ${conversation.id} was not saved`, <RefusalNotice refusal={refusal} />),
  );
  const desk = useRef<HTMLDivElement>(null);
  const noteField = useRef<HTMLInputElement>(null);

  const conversations = queue.data ?? [];
  const current = conversations[position];
  const given = (current && labels[current.uid]) ?? null;
  const note = (current && notes[current.uid]) ?? "";
  const labelled = Object.values(labels).filter(Boolean).length;
  const saved = failures.length ? `${count(failures.length)} not saved` : "all saved";

  function go(to: number) {
    setPosition(Math.max(0, Math.min(to, conversations.length)));
    if (desk.current && desk.current.getBoundingClientRect().top < 0) desk.current.scrollIntoView();
  }

  function label(passed: boolean) {
    if (!current) return;
    set(current, { passed, note });
    setDone([...done, { position, before: given }]);
    go(position + 1);
  }

  function undo() {
    const last = done.at(-1);
    const conversation = last && conversations[last.position];
    if (!conversation) return;
    set(conversation, last.before);
    setDone(done.slice(0, -1));
    setNotes({ ...notes, [conversation.uid]: last.before?.note ?? notes[conversation.uid] ?? "" });
    go(last.position);
  }

  const actions = {
    p: () => label(true),
    f: () => label(false),
    n: () => noteField.current?.focus(),
    k: () => go(position - 1),
    j: () => go(position + 1),
    u: undo,
  };
  useKeys(actions);
  const key = (name: keyof typeof actions, said: string, isOn: unknown, tone?: string) => (
    <button
      type="button"
      className={tone && `review-verdict ${tone}`}
      disabled={!isOn}
      aria-keyshortcuts={name}
      onClick={actions[name]}
    >
      {said} <kbd aria-hidden="true">{name.toUpperCase()}</kbd>
    </button>
  );

  if (queue.data?.length === 0) {
    return (
      <Empty title="Nothing is waiting for this label">
        <p>
          Conversations join the queue when they end.{" "}
          <Link href={paths.traffic(agent.uid)}>See the agent's traffic</Link>
        </p>
      </Empty>
    );
  }
  return (
    <div ref={desk} className="stack">
      <div className="review-bar stack">
        <div className="row">
          {key("p", "Pass", current, "good")}
          {key("f", "Fail", current, "bad")}
          <label className="review-note">
            <input
              ref={noteField}
              aria-label="Note"
              placeholder="A note"
              autoComplete="off"
              maxLength={MAX_NOTE}
              disabled={!current}
              value={note}
              onChange={(event) => current && setNotes({ ...notes, [current.uid]: event.target.value })}
              onKeyDown={(event) =>
                ["Enter", "Escape"].includes(event.key) &&
                !event.nativeEvent.isComposing &&
                event.currentTarget.blur()
              }
              onBlur={() => current && given && given.note !== note && set(current, { ...given, note })}
            />
            <kbd aria-hidden="true" className="review-to-enter">
              N
            </kbd>
            <kbd aria-hidden="true" className="review-to-leave">
              Enter
            </kbd>
          </label>
          {key("k", "Previous", position)}
          {key("j", "Next", current)}
          {key("u", "Undo", done.length)}
        </div>
        <div className="row spread">
          <div className="row" aria-live="polite">
            {current && (
              <>
                <h2>{current.id}</h2>
                <small>
                  <Time at={current.startedAt} />
                </small>
                {given && <Answer holds={given.passed} />}
              </>
            )}
          </div>
          <small>
            {count(labelled)} labelled
            {(labelled > 0 || failures.length > 0) && `, ${isSaving ? "saving…" : saved}`}
          </small>
        </div>
        {failures.slice(-1).map(({ conversation: { id }, refusal }) => (
          <RefusalNotice
            key="failure"
            refusal={{ ...refusal, message: `The label on ${id} was not saved. ${refusal.message}` }}
          >
            <div className="row">
              {failures.map(({ conversation }) => (
                <button
                  key={conversation.uid}
                  type="button"
                  onClick={() => go(conversations.findIndex((each) => each.uid === conversation.uid))}
                >
                  Return to {conversation.id}
                </button>
              ))}
            </div>
          </RefusalNotice>
        ))}
      </div>
      <Loaded read={queue}>
        {() => {
          if (current) return <Transcript key={current.uid} turns={current.turns} />;
          if (queue.hasMore) return !queue.error && <Loading />;
          return (
            <Empty title="That is the end of the queue">
              <p>
                What you skipped will be here next time.{" "}
                <Link href={category ? categoryPath(agent.uid, category) : paths.graders(agent.uid)}>
                  Measure a grader against your labels
                </Link>
              </p>
            </Empty>
          );
        }}
      </Loaded>
    </div>
  );
}
