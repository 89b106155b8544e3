import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Refusal } from "../api/refusals";
import { paths } from "../paths";
import { Mark, type Tone } from "./Status";

const NEEDS_A_PLAN = ["ALLOWANCE_EXCEEDED", "NOT_BILLABLE"];

/** A sentence of the server's, where backticks mark a command. Nothing else in it is markup. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      {tone !== "plain" && <Mark tone={tone} />}
      <div className="stack tight">{children}</div>
    </div>
  );
}

export function PlanRequestLink() {
  return <Link href={paths.billing}>Request another plan</Link>;
}

/** For a sentence of the server's that comes with no code. */
export function isAboutAnAllowance(text: string | null) {
  return !!text?.includes("month's judged conversations");
}

/** The server words this one for a terminal, and it is the commonest. */
function remedyOf({ code, remedy }: Refusal): string {
  if (code !== "ALLOWANCE_EXCEEDED") return remedy;
  return remedy.includes("`duetmachines plans")
    ? "Allowances start afresh on the 1st, UTC, and only the operator can change a plan."
    : remedy.replaceAll(" --", " ");
}

export function RefusalNotice({ refusal, children }: { refusal: Refusal; children?: ReactNode }) {
  return (
    <Notice tone="bad">
      <p className="strong">
        <Prose text={refusal.message} />
      </p>
      {!!refusal.problems?.length && (
        <ul>
          {refusal.problems.map(({ line, field, message }, at) => (
            <li key={at}>
              {line !== null && `Line ${line}: `}
              {field && <code>{field}</code>} <Prose text={message} />
            </li>
          ))}
        </ul>
      )}
      <p>
        <Prose text={remedyOf(refusal)} /> {NEEDS_A_PLAN.includes(refusal.code) && <PlanRequestLink />}
      </p>
      {children}
    </Notice>
  );
}
