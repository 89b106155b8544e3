const LOCAL = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** In the reader's own zone, with UTC on hover. */
export function Time({ at }: { at: string | null | undefined }) {
  if (!at) return "–";
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toUTCString()}>
      {LOCAL.format(date)}
    </time>
  );
}
