import { structuredPatch } from "diff";

const LINES_AROUND = 3;
const GIVE_UP_MS = 500;
const ending = (text: string) => (text.endsWith("\n") || !text ? text : `${text}\n`);

export function Diff({ before, after }: { before: string; after: string }) {
  const options = { context: LINES_AROUND, timeout: GIVE_UP_MS };
  const patch = structuredPatch("", "", ending(before), ending(after), "", "", options);
  if (!patch) return <p className="muted">They differ too much to be compared line by line.</p>;
  if (!patch.hunks.length) return <p className="muted">They are the same.</p>;
  return <Lines lines={patch.hunks.flatMap((hunk) => [`@@ line ${hunk.newStart}`, ...hunk.lines])} />;
}

/** For a diff that the server made. */
export function UnifiedDiff({ text }: { text: string }) {
  const lines = text.trimEnd().split("\n");
  return (
    <Lines
      lines={lines.slice(
        Math.max(
          0,
          lines.findIndex((line) => line.startsWith("@@")),
        ),
      )}
    />
  );
}

function Lines({ lines }: { lines: string[] }) {
  return (
    <pre className="diff" tabIndex={0}>
      {lines.map((line, at) => {
        const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
        return <Line key={at}>{`${line}\n`}</Line>;
      })}
    </pre>
  );
}
