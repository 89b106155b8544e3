import { useLive } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead, type Read } from "../../api/reading";
import { useIsReconnecting } from "../../api/socket";

const WITHOUT_A_SOCKET_MS = 5_000;

const ESTIMATE = graphql(`
  fragment EstimateParts on Estimate {
    value
    low
    high
  }
`);
const MEASURE = graphql(
  `
    fragment MeasureParts on Measure {
      sample
      estimate {
        ...EstimateParts
      }
      leftOut {
        why
        count
      }
    }
  `,
  [ESTIMATE],
);
const STATUS = graphql(
  `
    fragment RolloutStatusParts on RolloutStatus {
      stage
      share
      observedShare
      window
      windowStartedAt
      currentModel
      candidateModel
      note
      stale
      warnings
      standing {
        status
        reason
        fix
        checkUid
      }
      obstacles {
        code
        subject
        message
        remedy
      }
      errorRate {
        ...EstimateParts
      }
      p95Ms {
        ...EstimateParts
      }
      maxErrorRate
      maxP95Ms
      gates {
        name
        status
        reason
        fix
        unit
        sampleOf
        current {
          ...MeasureParts
        }
        candidate {
          ...MeasureParts
        }
        bar {
          ...EstimateParts
        }
        redFrom
        higherIsWorse
        margin
        worstLoss
      }
    }
  `,
  [ESTIMATE, MEASURE],
);
const WATCH = graphql(
  `
    subscription WatchRollout($agent: String!) {
      rolloutStatus(agent: $agent) {
        ...RolloutStatusParts
      }
    }
  `,
  [STATUS],
);
const READ = graphql(
  `
    query RolloutStatus($agent: String!) {
      rolloutStatus(agent: $agent) {
        ...RolloutStatusParts
      }
    }
  `,
  [STATUS],
);

export type RolloutStatus = ResultOf<typeof STATUS>;
export type Gate = RolloutStatus["gates"][number];
export type Estimate = ResultOf<typeof ESTIMATE>;

/** Where no WebSocket gets through, the status is polled, so that a rollback is still within reach. */
export function useRolloutStatus(agent: string): { read: Read<ResultOf<typeof READ>>; isLive: boolean } {
  const live = useLive(WATCH, { agent });
  const isReconnecting = useIsReconnecting();
  const isPolled = isReconnecting && !live.data;
  const polled = useRead(READ, { agent }, { enabled: isPolled, every: WITHOUT_A_SOCKET_MS });
  return { read: isPolled ? polled : live, isLive: !isReconnecting && !live.error };
}
