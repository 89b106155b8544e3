import { useRef, useState } from "react";
import { Notice } from "./Notice";

/** Text in a fixed font, which scrolls when it is long. */
export function Code({ text }: { text: string }) {
  return <pre tabIndex={0}>{text}</pre>;
}

export function Snippet({ label, text }: { label: string; text: string }) {
  const shown = useRef<HTMLPreElement>(null);
  const [said, setSaid] = useState("Copy");

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setSaid("Copied");
    } catch {
      // A page served over plain HTTP has no clipboard.
      if (shown.current) getSelection()?.selectAllChildren(shown.current);
      setSaid("Press Ctrl+C");
    }
  }

  return (
    <figure className="snippet">
      <figcaption>
        {label}
        <button
          type="button"
          className="quiet"
          onClick={copy}
          onBlur={() => setSaid("Copy")}
          aria-live="polite"
        >
          {said}
        </button>
      </figcaption>
      <pre ref={shown} tabIndex={0}>
        {text}
      </pre>
    </figure>
  );
}

export function Secret({ label, text }: { label: string; text: string }) {
  return (
    <>
      <Notice tone="warn">Copy it now. It is shown only this once.</Notice>
      <Snippet label={label} text={text} />
    </>
  );
}

/** For a name inside a command that is offered for pasting. */
export function shellQuoted(text: string): string {
  return /^[\w./:=@-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
