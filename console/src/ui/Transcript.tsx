import type { ReactNode } from "react";
import { words } from "./format";

export interface Turn {
  role: string;
  text: string;
  toolCalls: readonly { name: string; arguments: string }[];
}

const SPEAKERS = new Map([
  ["user", "Customer"],
  ["assistant", "Agent"],
  ["tool", "Tool result"],
  ["system", "Prompt"],
  ["developer", "Prompt"],
]);

interface Props<T> {
  turns: readonly T[];
  /** The index of the turn that matters, and a few words on why. */
  marked?: { at: number; label: string } | null;
  /** Small print beside the speaker. */
  aside?: (turn: T, at: number) => ReactNode;
  /** Shown under a turn, such as its issues. */
  below?: (turn: T, at: number) => ReactNode;
}

export function Transcript<T extends Turn>({ turns, marked, aside, below }: Props<T>) {
  return (
    <ol className="transcript">
      {turns.map((turn, at) => {
        const speaker = SPEAKERS.get(turn.role) ?? words(turn.role);
        return (
          <li key={at} data-role={turn.role} aria-current={marked?.at === at ? "step" : undefined}>
            <div className="row speaker">
              <span className="strong">{speaker}</span>
              {aside?.(turn, at)}
              {marked?.at === at && <span className="badge accent">{marked.label}</span>}
            </div>
            {speaker === "Prompt" ? (
              <details>
                <summary>Show the prompt</summary>
                <Said turn={turn} />
              </details>
            ) : (
              <Said turn={turn} />
            )}
            {below?.(turn, at)}
          </li>
        );
      })}
    </ol>
  );
}

function Said({ turn }: { turn: Turn }) {
  return (
    <>
      {turn.text && (
        <p className={turn.role === "tool" ? "said mono" : "said"} dir="auto">
          {turn.text}
        </p>
      )}
      {turn.toolCalls.map((call, at) => (
        <p key={at} className="said mono call">
          <span className="strong">{call.name}</span>({call.arguments})
        </p>
      ))}
      {!turn.text && !turn.toolCalls.length && <p className="muted">Nothing was said.</p>}
    </>
  );
}
