import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Loaded } from "../../ui/Loaded";
import { Badge } from "../../ui/Status";
import { Transcript } from "../../ui/Transcript";

const TRANSCRIPT = graphql(`
  query ReplayTranscript($uid: ID!) {
    replay(uid: $uid) {
      point
      transcript {
        role
        source
        text
        toolCalls {
          name
          arguments
        }
      }
    }
  }
`);

/** Where a turn came from, when a reader would not assume it. */
const SOURCES: Partial<Record<string, string>> = {
  PREFIX: "Recorded",
  RECORDED: "Recorded",
  SIMULATOR: "Simulated",
  UNAVAILABLE: "No result given",
};

export function ReplayTranscript({ uid }: { uid: string }) {
  return (
    <Loaded read={useRead(TRANSCRIPT, { uid })}>
      {({ replay: { point, transcript } }) =>
        transcript.length ? (
          <Transcript
            turns={transcript}
            marked={point === null ? null : { at: point, label: "The point checked" }}
            aside={({ source }) => SOURCES[source] && <Badge>{SOURCES[source]}</Badge>}
          />
        ) : (
          <p className="muted">It has no transcript.</p>
        )
      }
    </Loaded>
  );
}
