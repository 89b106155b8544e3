import { print } from "@0no-co/graphql.web";
import { useEffect, useEffectEvent, useState } from "react";
import { cache } from "./client";
import type { Operation } from "./graphql";
import type { Read } from "./reading";
import { fromGraphQL, Refused } from "./refusals";
import { countSubscription, socket } from "./socket";

const PAUSE_MS = 400;
const STOPPED = { code: "UNREACHABLE", message: "Live updates have stopped.", remedy: "Try again." };

/** A subscription's latest event. */
export function useLive<Result, Variables>(
  subscription: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  onEvent?: () => void,
): Read<Result> {
  const [attempt, setAttempt] = useState(0);
  const asked = JSON.stringify({ query: print(subscription), variables });
  const [latest, setLatest] = useState<{ asked: string; data?: Result; error?: Error }>();
  const tell = useEffectEvent(() => onEvent?.());

  useEffect(() => {
    const fail = (error: Error) =>
      setLatest((was) => ({ asked, data: was?.asked === asked ? was.data : undefined, error }));
    const uncount = countSubscription();
    const unsubscribe = socket.subscribe<Result>(JSON.parse(asked), {
      next: ({ data, errors }) => {
        if (errors?.[0]) fail(fromGraphQL(errors[0]));
        else if (data) setLatest({ asked, data });
        tell();
      },
      error: (cause) => {
        fail(Array.isArray(cause) ? fromGraphQL(cause[0]) : new Refused(STOPPED));
        tell();
      },
      complete: () => {},
    });
    return () => {
      unsubscribe();
      uncount();
    };
  }, [asked, attempt]);

  const own = latest?.asked === asked ? latest : undefined;
  return { data: own?.data, error: own?.error ?? null, refetch: () => setAttempt(attempt + 1) };
}

/** Reads everything on the page again whenever the subscription has an event. */
export function useFollow<Result, Variables>(
  subscription: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
): void {
  useLive(subscription, variables, () => void readAgain());
}

let isReading = false;
let isBehind = false;

/** Events that come during a reading share one more after it, so that a fast job cannot starve a slow page. */
async function readAgain(): Promise<void> {
  isBehind = true;
  if (isReading) return;
  isReading = true;
  while (isBehind) {
    isBehind = false;
    // A first reading is not restarted by an invalidation, and may have begun before the event.
    if (cache.isFetching()) isBehind = true;
    await cache.invalidateQueries({ predicate: (query) => !query.meta?.isShell }, { cancelRefetch: false });
    await new Promise((done) => setTimeout(done, PAUSE_MS));
  }
  isReading = false;
}
